// Package boltstore is an example driver on bbolt.
package boltstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"path/filepath"
	"strings"
	"time"

	"github.com/agentconform/agentconform/driver"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// All records share one bucket, and a key starts with the kind of its record.
const bucket, heads, entries, active, ended, admissions = "records", "h", "e", "r", "x", "a"

// encodeKey terminates each part with NUL. No name contains one, so distinct parts give distinct keys.
func encodeKey(parts ...string) []byte { return []byte(strings.Join(parts, "\x00") + "\x00") }

// encodeNumber is big-endian, so that positions sort by value.
func encodeNumber(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

type store struct{ db *bolt.DB }

// Open opens the store in dir. While one handle is open, another is [driver.ErrBusy].
func Open(_ context.Context, dir string) (driver.Driver, error) {
	// A timeout of zero would wait for the file lock forever.
	db, err := bolt.Open(filepath.Join(dir, "store.db"), 0o600, &bolt.Options{Timeout: time.Nanosecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, driver.ErrBusy
	} else if err != nil {
		return nil, err
	}
	if err := db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists([]byte(bucket))
		return err
	}); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return store{db}, nil
}

func (s store) Close() error { return s.db.Close() }

// runTransaction calls work in a transaction started by begin, which is the database's View or Update.
func runTransaction(ctx context.Context, begin func(func(*bolt.Tx) error) error, work func(*bolt.Bucket) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := begin(func(tx *bolt.Tx) error { return work(tx.Bucket([]byte(bucket))) })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return driver.ErrClosed
	}
	return err
}

// scanPrefix yields the records under prefix, starting at prefix+from, with the prefix cut
// from their keys. Like all slices from bbolt, they are valid only during the transaction.
func scanPrefix(b *bolt.Bucket, prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(_, _ []byte) bool) {
		c := b.Cursor()
		k, v := c.Seek(append(bytes.Clone(prefix), from...))
		for bytes.HasPrefix(k, prefix) && yield(k[len(prefix):], v) {
			k, v = c.Next()
		}
	}
}

// deleteRange deletes the records under prefix from from to to, inclusive. A nil to is unbounded.
func deleteRange(b *bolt.Bucket, prefix, from, to []byte) (err error) {
	var keys [][]byte // collected first, because a change to a bucket invalidates its cursors
	for k := range scanPrefix(b, prefix, from) {
		if to != nil && bytes.Compare(k, to) > 0 {
			break
		}
		keys = append(keys, append(bytes.Clone(prefix), k...))
	}
	for _, k := range keys {
		err = cmp.Or(err, b.Delete(k))
	}
	return err
}

// readVersion returns 0 for a conversation that has no commit.
func readVersion(b *bolt.Bucket, conversation string) int64 {
	if v := b.Get(encodeKey(heads, conversation)); v != nil {
		return int64(binary.BigEndian.Uint64(v))
	}
	return 0
}

func (s store) Commit(ctx context.Context, c driver.Change) error {
	if err := c.Validate(); err != nil {
		return err
	}
	return runTransaction(ctx, s.db.Update, func(b *bolt.Bucket) error {
		if actual := readVersion(b, c.Conversation); actual != c.Expected {
			return &driver.ConflictError{Actual: actual}
		}
		err := b.Put(encodeKey(heads, c.Conversation), encodeNumber(c.Expected+1))
		if c.Purge {
			for _, kind := range []string{entries, active, ended, admissions} {
				err = cmp.Or(err, deleteRange(b, encodeKey(kind, c.Conversation), nil, nil))
			}
		}
		for _, t := range c.Trims {
			err = cmp.Or(err, deleteRange(b, encodeKey(entries, c.Conversation, t.Log), encodeNumber(t.From), encodeNumber(t.To)))
		}
		for _, e := range c.Entries {
			err = cmp.Or(err, b.Put(append(encodeKey(entries, c.Conversation, e.Log), encodeNumber(e.Position)...), e.Data))
		}
		for _, r := range c.Runs {
			from, to := active, ended
			if r.Active {
				from, to = ended, active
			}
			err = cmp.Or(err, b.Delete(encodeKey(from, c.Conversation, r.ID)), b.Put(encodeKey(to, c.Conversation, r.ID), r.Data))
		}
		for _, a := range c.Admissions {
			err = cmp.Or(err, b.Put(encodeKey(admissions, c.Conversation, a.Key), a.Data))
		}
		return err
	})
}

func (s store) Head(ctx context.Context, conversation string) (head driver.Head, err error) {
	err = runTransaction(ctx, s.db.View, func(b *bolt.Bucket) error {
		head.Version = readVersion(b, conversation)
		for k, v := range scanPrefix(b, encodeKey(active, conversation), nil) {
			head.Active = append(head.Active, driver.Run{ID: string(k[:len(k)-1]), Active: true, Data: bytes.Clone(v)})
		}
		return nil
	})
	return head, err
}

func (s store) Run(ctx context.Context, conversation, id string) (run driver.Run, err error) {
	err = runTransaction(ctx, s.db.View, func(b *bolt.Bucket) error {
		for _, kind := range []string{active, ended} {
			if v := b.Get(encodeKey(kind, conversation, id)); v != nil {
				run = driver.Run{ID: id, Active: kind == active, Data: bytes.Clone(v)}
				return nil
			}
		}
		return driver.ErrNotFound
	})
	return run, err
}

func (s store) Admission(ctx context.Context, conversation, name string) (admission driver.Admission, err error) {
	err = runTransaction(ctx, s.db.View, func(b *bolt.Bucket) error {
		v := b.Get(encodeKey(admissions, conversation, name))
		if v == nil {
			return driver.ErrNotFound
		}
		admission = driver.Admission{Key: name, Data: bytes.Clone(v)}
		return nil
	})
	return admission, err
}

func (s store) Read(ctx context.Context, conversation, log string, after int64, limit int) (page []driver.Entry, err error) {
	if err := driver.ValidateRead(conversation, log, after, limit); err != nil {
		return nil, err
	}
	err = runTransaction(ctx, s.db.View, func(b *bolt.Bucket) error {
		for k, v := range scanPrefix(b, encodeKey(entries, conversation, log), encodeNumber(after+1)) {
			if len(page) == limit {
				break
			}
			page = append(page, driver.Entry{Log: log, Position: int64(binary.BigEndian.Uint64(k)), Data: bytes.Clone(v)})
		}
		return nil
	})
	return page, err
}

// Recoverable's cursor is the next page's first key: an offset would skip runs when others end.
func (s store) Recoverable(ctx context.Context, cursor string, limit int) (page driver.RecoverablePage, err error) {
	if err := driver.ValidateLimit(limit); err != nil {
		return page, err
	}
	err = runTransaction(ctx, s.db.View, func(b *bolt.Bucket) error {
		for k := range scanPrefix(b, encodeKey(active), []byte(cursor)) {
			if len(page.Runs) == limit {
				page.Cursor = string(k)
				break
			}
			names := strings.Split(string(k), "\x00")
			page.Runs = append(page.Runs, driver.RunRef{Conversation: names[0], ID: names[1]})
		}
		return nil
	})
	return page, err
}
