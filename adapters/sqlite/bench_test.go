package sqlite_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/adapters/sqlite"
)

func benchmarkEachBinding(b *testing.B, bench func(b *testing.B, f fixture)) {
	for _, bindingName := range []string{"modernc", "cgo"} {
		b.Run(bindingName, func(b *testing.B) { bench(b, newFixture(b, bindingName)) })
	}
}

// prepareBaselineTransaction returns a function that commits a head update and a 300-byte
// insert with prepared statements, without the adapter.
func prepareBaselineTransaction(f fixture) func(version int64) error {
	f.exec(`PRAGMA journal_mode = WAL;
		CREATE TABLE heads (c PRIMARY KEY, version) WITHOUT ROWID; INSERT INTO heads VALUES ('c', 0);
		CREATE TABLE log (c, position, data, UNIQUE (c, position))`)
	db, err := sqlite.OpenDB(f.binding(), f.path)
	require.NoError(f, err)
	f.Cleanup(func() { assert.NoError(f, db.Close()) })
	db.SetMaxOpenConns(1)
	prepare := func(query string) func(...any) error {
		stmt, err := db.Prepare(query)
		require.NoError(f, err)
		return func(args ...any) error {
			_, err := stmt.Exec(args...)
			return err
		}
	}
	begin, commit := prepare("BEGIN IMMEDIATE"), prepare("COMMIT")
	update, insert := prepare("UPDATE heads SET version = ? WHERE c = 'c'"), prepare("INSERT INTO log VALUES ('c', ?, ?)")
	return func(version int64) error {
		return errors.Join(begin(), update(version+1), insert(version+1, make([]byte, 300)), commit())
	}
}

// BenchmarkSingleWriter alternates adapter commits with baseline transactions, so that
// changes in disk latency affect both equally.
func BenchmarkSingleWriter(b *testing.B) {
	benchmarkEachBinding(b, func(b *testing.B, f fixture) {
		d, baseline := f.open(), prepareBaselineTransaction(newFixture(b, f.bindingName))
		var adapterTime, baselineTime time.Duration
		for version := int64(0); b.Loop(); version++ {
			start := time.Now()
			err := d.Commit(b.Context(), newAppendChange("c", version, 300))
			middle := time.Now()
			err = errors.Join(err, baseline(version))
			adapterTime, baselineTime = adapterTime+middle.Sub(start), baselineTime+time.Since(middle)
			require.NoError(b, err)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(b.N)/adapterTime.Seconds(), "commits/s")
		b.ReportMetric(baselineTime.Seconds()/adapterTime.Seconds(), "x-baseline")
	})
}

func Benchmark64Writers(b *testing.B) {
	const writers, commitsPerWriter = 64, 50
	benchmarkEachBinding(b, func(b *testing.B, f fixture) {
		d := f.open()
		for first := int64(0); b.Loop(); first += commitsPerWriter {
			var wg sync.WaitGroup
			for writer := range writers {
				wg.Go(func() {
					for i := range int64(commitsPerWriter) {
						assert.NoError(b, d.Commit(b.Context(), newAppendChange(fmt.Sprint(writer), first+i, 300)))
					}
				})
			}
			wg.Wait()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(b.N*writers*commitsPerWriter)/b.Elapsed().Seconds(), "commits/s")
	})
}

func BenchmarkCreateCommitClose(b *testing.B) {
	benchmarkEachBinding(b, func(b *testing.B, f fixture) {
		for i := 0; b.Loop(); i++ {
			d := f.withPath(fmt.Sprint(f.path, i)).open()
			for version := range int64(3) {
				require.NoError(b, d.Commit(b.Context(), newAppendChange("c", version, 300)))
			}
			require.NoError(b, d.Close())
		}
	})
}
