package cli

import (
	"fmt"
	"math"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/agentconform/agentconform/conformance"
)

const eraseLine = "\r\x1b[K"

// On a console that cannot redraw a line, the status is printed after each logInterval.
const (
	redrawInterval = 100 * time.Millisecond
	logInterval    = 15 * time.Second
)

// progress prints a line for each check as it ends, and each new failure in full. It also shows a
// status line with an estimate, so that a long check does not look like a hang. It owns the
// console until stop returns.
type progress struct {
	nameWidth int
	quit      chan struct{}
	redrawer  sync.WaitGroup

	mu       sync.Mutex
	out      *console
	start    time.Time // of the current subject
	fraction float64   // of its work that is done
	count    string
}

func startProgress(out *console, subjects []conformance.Subject) *progress {
	p := &progress{start: time.Now(), quit: make(chan struct{}), out: out}
	for _, subject := range subjects {
		p.nameWidth = max(p.nameWidth, utf8.RuneCountInString(subject.Name))
	}
	p.redrawer.Go(p.showStatusPeriodically)
	return p
}

// printResult prints a check, and returns the console's error.
func (p *progress) printResult(event conformance.Progress) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseStatus()
	p.out.printCheck(fmt.Sprintf("%-*s", p.nameWidth, event.Subject), event.Check)
	if event.Check.Failure != nil && event.Check.SameCauseAs == "" {
		p.out.printExplanation(event.Subject, event.Check)
	}
	p.count = fmt.Sprintf(", %d of %d rules done", event.Done, event.Total)
	if event.Done == event.Total {
		p.start, p.fraction, p.count = time.Now(), 0, ""
	}
	if p.out.isTerminal {
		p.showStatus()
	}
	return p.out.err
}

func (p *progress) setEstimate(_ string, fraction float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fraction = fraction
}

func (p *progress) stop() {
	close(p.quit)
	p.redrawer.Wait()
	p.eraseStatus()
}

func (p *progress) showStatusPeriodically() {
	interval := logInterval
	if p.out.isTerminal {
		interval = redrawInterval
	}
	for ticks := time.Tick(interval); ; {
		select {
		case <-p.quit:
			return
		case <-ticks:
			p.mu.Lock()
			p.showStatus()
			p.mu.Unlock()
		}
	}
}

func (p *progress) showStatus() {
	elapsed := time.Since(p.start).Seconds()
	status := fmt.Sprintf("checking: %.1f s%s", elapsed, p.count)
	if p.fraction > 0.02 && p.fraction < 1 {
		status += fmt.Sprintf(", about %.0f s left", math.Ceil(elapsed/p.fraction-elapsed))
	}
	if p.out.isTerminal {
		p.out.print(eraseLine + status)
	} else {
		p.out.println(status)
	}
}

func (p *progress) eraseStatus() {
	if p.out.isTerminal {
		p.out.print(eraseLine)
	}
}
