package drivertarget

import (
	"context"
	"fmt"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/driver"
)

// EndlessScan is the tag of the violation that a [ScanMonitor] returns.
const EndlessScan = "endless scan"

// stallBound says when consecutive pages with no new run make a scan endless: after maxPages,
// or after minPages that took longer than timeout. Each run that the scan has returned raises
// both counts, since a store may repeat runs.
type stallBound struct {
	minPages, maxPages int
	timeout            time.Duration
}

var (
	fullStallBound = stallBound{minPages: 200, maxPages: 20_000, timeout: 5 * time.Second}
	// shortStallBound is for shrinking, and for a driver that has already exceeded the full bound.
	shortStallBound = stallBound{minPages: 12, maxPages: 300, timeout: 300 * time.Millisecond}
)

// probeThreshold is the number of consecutive empty pages after which a scan's length is measured.
const probeThreshold = 40

// ScanMonitor detects a scan of Recoverable that never ends. It does not compare cursors,
// since a store that keeps the position itself may return the same one with every page.
type ScanMonitor struct {
	env    *Env
	handle driver.Driver
	limit  int

	seen         map[driver.RunRef]bool
	stalledCount int // consecutive pages with no new run
	emptyCount   int // consecutive empty pages
	lastProgress time.Time
	extraPages   int // allowed by the probe; 0 before it
}

// NewScanMonitor returns a monitor for a scan that starts now on handle, with pages of limit.
func (e *Env) NewScanMonitor(handle driver.Driver, limit int) *ScanMonitor {
	return &ScanMonitor{env: e, handle: handle, limit: limit, seen: map[driver.RunRef]bool{}, lastProgress: time.Now()}
}

// AddPage records a page that is not the last. It returns a violation if the scan is endless.
func (m *ScanMonitor) AddPage(ctx context.Context, runs []driver.RunRef) error {
	seenCount := len(m.seen)
	for _, ref := range runs {
		m.seen[ref] = true
	}
	m.stalledCount++
	m.emptyCount++
	if len(runs) > 0 {
		m.emptyCount = 0
	}
	if len(m.seen) > seenCount {
		m.stalledCount, m.lastProgress = 0, time.Now()
	}

	bound := fullStallBound
	if m.env.Run.HasShortTimeouts() || m.env.Target.hasEndlessScan.Load() {
		bound = shortStallBound
	} else if m.emptyCount == probeThreshold && m.extraPages == 0 && m.limit < driver.MaxPage {
		return m.probeLength(ctx)
	}
	count := m.stalledCount - m.extraPages
	if count <= bound.maxPages+10*seenCount && (count <= bound.minPages+seenCount || time.Since(m.lastProgress) <= bound.timeout) {
		return nil
	}
	if !m.env.Run.HasShortTimeouts() {
		m.env.Target.hasEndlessScan.Store(true)
	}
	violation := harness.Mismatch(fmt.Sprintf("another cursor after %d consecutive pages with no new run", m.stalledCount), "the scan to end")
	violation.Tags = []string{EndlessScan}
	return violation
}

// probeLength makes a second scan with the highest limit, and raises the bound in proportion to
// its length. A store that examines limit keys for each page, as Redis's SCAN does, returns many
// empty pages at a low limit.
func (m *ScanMonitor) probeLength(ctx context.Context) error {
	probe := m.env.NewScanMonitor(m.handle, driver.MaxPage)
	for cursor := ""; ; {
		var page driver.RecoverablePage
		err := m.env.RetryBusy(func() (err error) {
			page, err = m.handle.Recoverable(ctx, cursor, driver.MaxPage)
			return err
		})
		if err != nil {
			return harness.Mismatch(err, "a page")
		}
		m.extraPages += driver.MaxPage / m.limit
		if cursor = page.Cursor; cursor == "" {
			return nil
		}
		if err := probe.AddPage(ctx, page.Runs); err != nil {
			return harness.PrependTrace(err, fmt.Sprintf("after %d empty pages, scan again with limit %d", probeThreshold, driver.MaxPage))
		}
	}
}
