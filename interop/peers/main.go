// Command peers runs one agent workload on reference/agent and on DBOS Transact,
// at equal durability, and reports the ratio of their steps per second.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	workloads   []workload
	rounds      int
	jsonPath    string
	postgresURL string
}

func main() {
	o := options{workloads: []workload{{runCount: 1, turnCount: 1000}, {runCount: 64, turnCount: 20}}}
	flag.IntVar(&o.rounds, "rounds", 6, "paired rounds of each workload on each database")
	flag.StringVar(&o.jsonPath, "json", "", "write the ratios and each round's rates to this `file`")
	flag.StringVar(&o.postgresURL, "postgres", "", "also measure in temporary schemas of the database at this `URL`")
	flag.Parse()
	if flag.NArg() > 0 { // not quoted, since it may be a URL with a password
		fmt.Fprintln(os.Stderr, "peers: unexpected argument; a database goes after --postgres")
		os.Exit(2)
	}

	// Further signals are caught too, so that none interrupts the cleanup.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := runComparisons(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

// runComparisons measures every workload on SQLite, and on PostgreSQL if o has
// its URL. It prints a table to out, and writes the JSON file if o names one.
func runComparisons(ctx context.Context, o options, out io.Writer) error {
	if o.rounds < 1 {
		return fmt.Errorf("--rounds is %d, want at least 1", o.rounds)
	}
	databases := []database{{name: "sqlite"}}
	if o.postgresURL != "" {
		// Report an unusable URL now, rather than after the SQLite measurements.
		_, remove, err := createLocation(o.postgresURL)
		if err == nil {
			err = remove()
		}
		if err != nil {
			return fmt.Errorf("--postgres: %w", err)
		}
		databases = append(databases, database{"postgres", o.postgresURL})
	}

	var comparisons []comparison
	for _, db := range databases {
		for _, w := range o.workloads {
			c, err := compareRuntimes(ctx, db, w, o.rounds)
			if err != nil {
				return errors.Join(context.Cause(ctx), err)
			}
			comparisons = append(comparisons, c)
		}
	}
	if err := printTable(out, comparisons); err != nil || o.jsonPath == "" {
		return err
	}
	return writeJSON(o.jsonPath, comparisons)
}
