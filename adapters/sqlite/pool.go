package sqlite

import (
	"context"
	"errors"
	"sync"

	"github.com/agentconform/agentconform/driver"
)

const maxReaders = 8

// pool holds a driver's connections, one writer and up to maxReaders readers that are
// opened on demand, and prevents them from failing each other with SQLITE_BUSY.
//
// With a rollback journal, reads and writes exclude each other. In WAL mode they run
// concurrently and conflict only in two rare cases: a reader that finds the WAL index
// in the middle of an update briefly takes the write lock, and WAL recovery locks out
// all connections. An operation that gets driver.ErrBusy is therefore retried once
// while the pool's other connections are idle. If it fails again, the lock belongs
// to another handle and the error is returned.
type pool struct {
	file  *fileClaim
	isWAL bool

	writeMu sync.Mutex // held during each write; locked before readMu
	writer  *conn

	readMu      sync.RWMutex  // read-locked by each read; write-locked to exclude all reads
	readSlots   chan struct{} // semaphore with one element per read in progress
	idleReaders chan *conn
}

func newPool(file *fileClaim, writer *conn, isWAL bool) *pool {
	return &pool{
		file: file, isWAL: isWAL, writer: writer,
		readSlots: make(chan struct{}, maxReaders), idleReaders: make(chan *conn, maxReaders),
	}
}

// lockWriter takes exclusive use of p.writer. With a rollback journal it also excludes reads.
func (p *pool) lockWriter() {
	p.writeMu.Lock()
	if !p.isWAL {
		p.readMu.Lock()
	}
}

func (p *pool) unlockWriter() {
	if !p.isWAL {
		p.readMu.Unlock()
	}
	p.writeMu.Unlock()
}

// execAutocommit executes query as its own transaction, and returns the number of rows
// that it changed.
func (p *pool) execAutocommit(query string, args ...any) (int64, error) {
	p.lockWriter()
	defer p.unlockWriter()
	return p.writer.execCountRows(query, args...)
}

// withWriteTransaction calls body in a write transaction, and commits unless body returns
// an error.
func (p *pool) withWriteTransaction(body func(*conn) error) error {
	p.lockWriter()
	defer p.unlockWriter()
	err := p.writer.exec(beginWriteSQL)
	if p.isWAL && errors.Is(err, driver.ErrBusy) {
		p.readMu.Lock()
		err = p.writer.exec(beginWriteSQL)
		p.readMu.Unlock()
	}
	if err != nil {
		return err
	}
	return p.writer.endTransaction(body(p.writer))
}

// withReader calls body with exclusive use of a read connection. If body returns
// driver.ErrBusy, it is called once more while all other connections are idle.
func (p *pool) withReader(ctx context.Context, body func(*conn) error) error {
	select {
	case p.readSlots <- struct{}{}:
		defer func() { <-p.readSlots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := p.readUnderLock(p.readMu.RLocker(), body)
	if errors.Is(err, driver.ErrBusy) {
		p.writeMu.Lock()
		defer p.writeMu.Unlock()
		err = p.readUnderLock(&p.readMu, body)
	}
	return err
}

// readUnderLock holds lock and calls body on an idle read connection, or on a new one.
func (p *pool) readUnderLock(lock sync.Locker, body func(*conn) error) (err error) {
	lock.Lock()
	defer lock.Unlock()
	var c *conn
	select {
	case c = <-p.idleReaders:
	default:
		if c, err = connect(p.file.newConnector("rw"), p.writer.schema); err != nil {
			return err
		}
	}
	defer func() { p.idleReaders <- c }() // never blocks: readSlots bounds the number of readers
	return body(c)
}

// close closes every connection and releases the file. No call may be in progress.
func (p *pool) close() error {
	defer p.file.release()
	var err error
	for len(p.idleReaders) > 0 {
		err = errors.Join(err, (<-p.idleReaders).close())
	}
	return errors.Join(err, p.writer.close())
}
