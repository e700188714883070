package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// BenchmarkCommit alternates rounds of commits with rounds of plain prepared inserts of
// the same 300 bytes, so that changes in the machine's load affect both equally.
func BenchmarkCommit(b *testing.B) {
	for _, writers := range []int{1, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			const perWriter = 20
			f := newFixture(b)
			d := f.open()
			f.exec(`CREATE TABLE baseline (conversation bytea, position bigint, data bytea, PRIMARY KEY (conversation, position))`)
			ctx, version := b.Context(), int64(0)
			timeRound := func(write func(conversation string, version int64) error) time.Duration {
				var group errgroup.Group
				start := time.Now()
				for writer := range writers {
					group.Go(func() (err error) {
						for i := int64(0); i < perWriter && err == nil; i++ {
							err = write(fmt.Sprint(writer), version+i)
						}
						return err
					})
				}
				require.NoError(b, group.Wait())
				return time.Since(start)
			}
			var adapterTime, baselineTime time.Duration
			for b.Loop() {
				adapterTime += timeRound(func(conversation string, version int64) error {
					return d.Commit(ctx, newAppendChange(conversation, version))
				})
				baselineTime += timeRound(func(conversation string, version int64) error {
					return getError(f.admin.Exec(ctx, `INSERT INTO baseline VALUES ($1, $2, $3)`, []byte(conversation), version, make([]byte, 300)))
				})
				version += perWriter
			}
			writes := float64(version) * float64(writers)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(writes/adapterTime.Seconds(), "commits/s")
			b.ReportMetric(writes/baselineTime.Seconds(), "baseline-inserts/s")
		})
	}
}
