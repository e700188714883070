package mutants

import (
	"context"
	"strings"

	"github.com/agentconform/agentconform/driver"
)

func (d *testDriver) Commit(ctx context.Context, c driver.Change) error {
	return d.withSession(ctx, func(s *session) {
		if d.options.commitsPerFlush > 0 && d.batchLength == 0 {
			s.exec(beginWrite)
			if s.err == nil {
				d.batchLength = 1
			}
		}
		if d.options.commitDeletesFirst {
			s.runTransaction(beginWrite, func() { s.checkVersion(c); s.applyPurge(c); s.applyTrims(c) })
		}
		s.runTransaction(beginWrite, func() {
			s.checkVersion(c)
			s.exec(`INSERT OR REPLACE INTO @heads VALUES (?1, ?2 + 1)`, c.Conversation, c.Expected)
			s.applyPurge(c)
			if d.options.trimAfterPuts {
				s.applyPuts(c)
				s.applyTrims(c)
			} else {
				s.applyTrims(c)
				s.applyPuts(c)
			}
		})
		if d.options.commitsPerFlush > 0 && s.err == nil {
			d.batchLength++
			if d.batchLength > d.options.commitsPerFlush {
				s.flushBatch()
			}
		}
	})
}

func (s *session) readVersion(conversation string) (version int64) {
	s.scanFirstRow(`SELECT version FROM @heads WHERE conversation = ?1`, []any{conversation}, &version)
	return version
}

// checkVersion fails the session with a conflict unless the conversation is at c.Expected.
func (s *session) checkVersion(c driver.Change) {
	if version := s.readVersion(c.Conversation); s.err == nil && version != c.Expected {
		s.err = &driver.ConflictError{Actual: version}
	}
}

func (s *session) applyPurge(c driver.Change) {
	if c.Purge {
		s.exec(`DELETE FROM @entries WHERE conversation = ?1;`, c.Conversation)
		s.exec(`DELETE FROM @runs WHERE conversation = ?1;`, c.Conversation)
		s.exec(`DELETE FROM @admissions WHERE conversation = ?1;`, c.Conversation)
	}
}

func (s *session) applyTrims(c driver.Change) {
	for _, t := range c.Trims {
		s.exec(`DELETE FROM @entries WHERE conversation = ?1 AND log = ?2 AND position BETWEEN ?3 AND ?4`, c.Conversation, t.Log, t.From, t.To)
	}
}

func (s *session) applyPuts(c driver.Change) {
	for _, e := range c.Entries {
		s.exec(`INSERT OR REPLACE INTO @entries VALUES (?1, ?2, ?3, ?4)`, c.Conversation, e.Log, e.Position, e.Data)
	}
	for _, r := range c.Runs {
		s.exec(`INSERT INTO @runs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET active = ?3, data = ?4`, c.Conversation, r.ID, r.Active, r.Data)
	}
	for _, a := range c.Admissions {
		s.exec(`INSERT OR REPLACE INTO @admissions VALUES (?1, ?2, ?3)`, c.Conversation, a.Key, a.Data)
	}
}

// runRead runs body in a read transaction.
func (d *testDriver) runRead(ctx context.Context, body func(*session)) error {
	return d.withSession(ctx, func(s *session) { s.runTransaction(beginRead, func() { body(s) }) })
}

// readOneRow scans the first row of query into destinations, or returns [driver.ErrNotFound].
func (d *testDriver) readOneRow(ctx context.Context, query string, args []any, destinations ...any) error {
	return d.runRead(ctx, func(s *session) {
		if !s.scanFirstRow(query, args, destinations...) && s.err == nil {
			s.err = driver.ErrNotFound
		}
	})
}

func (d *testDriver) Head(ctx context.Context, conversation string) (head driver.Head, err error) {
	err = d.runRead(ctx, func(s *session) {
		head.Version = s.readVersion(conversation)
		run := driver.Run{Active: true}
		s.forEachRow(`SELECT id, data FROM @runs INDEXED BY @active WHERE active AND conversation = ?1`,
			[]any{conversation}, []any{&run.ID, &run.Data}, func() { head.Active = append(head.Active, run) })
	})
	return head, err
}

func (d *testDriver) Run(ctx context.Context, conversation, id string) (driver.Run, error) {
	run := driver.Run{ID: id}
	err := d.readOneRow(ctx, `SELECT active, data FROM @runs WHERE conversation = ?1 AND id = ?2`, []any{conversation, id}, &run.Active, &run.Data)
	return run, err
}

func (d *testDriver) Admission(ctx context.Context, conversation, key string) (driver.Admission, error) {
	admission := driver.Admission{Key: key}
	err := d.readOneRow(ctx, `SELECT data FROM @admissions WHERE conversation = ?1 AND key = ?2`, []any{conversation, key}, &admission.Data)
	return admission, err
}

func (d *testDriver) Read(ctx context.Context, conversation, log string, after int64, limit int) (page []driver.Entry, err error) {
	err = d.runRead(ctx, func(s *session) {
		entry := driver.Entry{Log: log}
		s.forEachRow(`SELECT position, data FROM @entries WHERE conversation = ?1 AND log = ?2 AND position > ?3 ORDER BY position LIMIT ?4`,
			[]any{conversation, log, after, limit}, []any{&entry.Position, &entry.Data}, func() { page = append(page, entry) })
	})
	return page, err
}

func (d *testDriver) Recoverable(ctx context.Context, cursor string, limit int) (page driver.RecoverablePage, err error) {
	var last driver.RunRef
	last.Conversation, last.ID, _ = strings.Cut(cursor, "\x00")
	err = d.runRead(ctx, func(s *session) {
		s.forEachRow(`SELECT conversation, id FROM @runs INDEXED BY @active
			WHERE active AND (conversation, id) > (?1, ?2) ORDER BY conversation, id LIMIT ?3`,
			[]any{last.Conversation, last.ID, limit}, []any{&last.Conversation, &last.ID}, func() { page.Runs = append(page.Runs, last) })
	})
	if len(page.Runs) == limit {
		page.Cursor = last.Conversation + "\x00" + last.ID
	}
	return page, err
}
