package bench

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/agentconform/agentconform/conformance"
)

// The keys of [Round.Floors].
const (
	cpuFloor         = "cpu"         // a fixed computation, on as many cores as the workload can use
	fsyncFloor       = "fsync"       // an overwrite of the workload's write size, and an fsync
	transactionFloor = "transaction" // a head update and an insert, on the subject's SQLite binding
)

// floorSet holds, by name, reference operations that involve no driver. Timing
// them just before each round separates the machine's speed from the driver's.
type floorSet map[string]operationFunc

// createFloors returns the floors that apply to w on the fixture's subject.
func (f *fixture) createFloors(ctx context.Context, w workload) (floorSet, error) {
	floors := floorSet{cpuFloor: decodeFixedJSON}
	if w.writeBytes == 0 || f.subject.Traits.Has(conformance.Volatile) {
		return floors, nil
	}
	location, err := f.createLocation()
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(location, "floor"))
	if err != nil {
		return nil, err
	}
	f.addCleanup(file.Close)
	data := newPayload(w.writeBytes)
	floors[fsyncFloor] = func(int, int) error {
		_, err := file.WriteAt(data, 0)
		return errors.Join(err, file.Sync())
	}
	if f.subject.SQLite == nil {
		return floors, nil
	}
	db, err := f.subject.SQLite.Open(location)
	if err != nil {
		return nil, err
	}
	f.addCleanup(db.Close)
	floors[transactionFloor], err = prepareTransaction(ctx, db, data)
	return floors, err
}

func decodeFixedJSON(int, int) error {
	var value any
	return json.Unmarshal([]byte(`{"a":[1,2,3],"b":{"c":"text"}}`), &value)
}

// prepareTransaction creates a minimal schema in db, and returns an operation that
// does the least that a durable commit of data can: one update and one insert.
func prepareTransaction(ctx context.Context, db *sql.DB, data []byte) (operationFunc, error) {
	db.SetMaxOpenConns(1)
	_, err := db.ExecContext(ctx, `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
		CREATE TABLE heads (c PRIMARY KEY, version) WITHOUT ROWID; INSERT INTO heads VALUES ('c', 0);
		CREATE TABLE log (c, position, data, UNIQUE (c, position)); INSERT INTO log VALUES ('filler', 1, zeroblob(`+strconv.Itoa(warmUpBytes)+`))`)
	prepare := func(query string) func(args ...any) error {
		statement, prepareErr := db.PrepareContext(ctx, query) // closed with db
		err = errors.Join(err, prepareErr)
		return func(args ...any) error {
			_, err := statement.Exec(args...)
			return err
		}
	}
	begin, update := prepare("BEGIN IMMEDIATE"), prepare("UPDATE heads SET version = ? WHERE c = 'c'")
	insert, commit := prepare("INSERT INTO log VALUES ('c', ?, ?)"), prepare("COMMIT")
	version := 0
	return func(int, int) error {
		version++
		return errors.Join(begin(), update(version), insert(version, data), commit())
	}, err
}

// measureTimings times each floor for floorDuration. The CPU floor runs on up to
// workloadWorkers cores, and the others on one.
func (floors floorSet) measureTimings(ctx context.Context, workloadWorkers int) (map[string]Timing, error) {
	timings := map[string]Timing{}
	for name, operation := range floors {
		m, workerCount := &meter{duration: floorDuration}, 1
		if name == cpuFloor {
			workerCount = min(workloadWorkers, runtime.GOMAXPROCS(0))
		}
		if err := m.timeLoop(ctx, workerCount, math.MaxInt, operation); err != nil {
			return nil, err
		}
		timings[name] = m.computeTiming()
	}
	return timings, nil
}
