package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/model"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

const (
	runKey   = "the-run" // of the run under test
	runInput = "the input"
	// maxResumes is how many fault-free instances a run may need to end, after the scripted ones.
	maxResumes = 3
)

// execution is one run of a scenario in a new conversation.
type execution struct {
	env          *caseEnv
	runtime      subject.Runtime
	scenario     testcase.Scenario
	conversation string
	startTime    time.Time
	ctx          context.Context // ends with the execution
	caseAborted  <-chan struct{} // nil in virtual time, which a wait for it would stop

	// Only the goroutine that starts the instances writes these.
	history       []eventlog.PriorRun
	instances     []*instance
	config        testcase.Config   // of the latest instance
	closeCalls    []<-chan struct{} // each is closed when an instance's Close has returned
	configVersion int               // appears in the instructions

	mu               sync.Mutex // guards the fields below, and the mutable ones of each instance
	records          []eventlog.Record
	eventCount       atomic.Int64     // len(records), for a reader that must not wait for mu
	notes            map[int][]string // extra trace lines, by the index of the record that they precede
	err              error            // a violation, or the reason why the execution is inconclusive
	recordsAtFailure int              // how many records the trace shows; 0 means all
	random           *rand.Rand
	script           scriptedModel
	liveSteps        []subject.Step // from OnStep
	needsTakeOver    bool           // the run's owner may be an instance that has stopped without releasing it
	handlersEndTime  time.Time      // when the last handler that ignores its context will return
	finalChecks      []func()       // called once the run has ended
}

// runAllInstances runs the prior runs and the scripted instances, and resumes the run until it
// ends. After all late results and the final checks, one more instance must find it unchanged.
func (e *execution) runAllInstances() {
	e.runPriorRuns()
	for _, spec := range e.scenario.Instances {
		e.runInstance(spec)
	}
	for range maxResumes {
		if last := e.lastInstance(); last == nil || !last.hasEndedRun() {
			e.runInstance(testcase.Instance{})
		}
	}
	e.mu.Lock()
	handlersEndTime, finalChecks := e.handlersEndTime, e.finalChecks
	e.mu.Unlock()
	time.Sleep(time.Until(handlersEndTime))
	for _, check := range finalChecks {
		check()
	}
	e.runInstance(testcase.Instance{})
	if e.scenario.HasNextRun {
		e.runNextRun(subject.Request{Conversation: e.conversation, Key: "the-next-run", Input: "the next input"})
	}
}

// lastInstance returns nil if no instance has started.
func (e *execution) lastInstance() *instance {
	if len(e.instances) == 0 {
		return nil
	}
	return e.instances[len(e.instances)-1]
}

// addFinalCheck has check called once the run has ended.
func (e *execution) addFinalCheck(check func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finalChecks = append(e.finalChecks, check)
}

// validateLog fails the execution if the model rejects its event log. Of that violation and one
// that the executor has found itself, the earlier is kept.
func (e *execution) validateLog() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, isViolation := e.err.(*harness.Violation); e.err != nil && !isViolation { //nolint:errorlint // never wrapped
		return
	}
	violation := model.Validate(e.buildLogLocked())
	if violation != nil && (e.err == nil || violation.RecordIndex < e.recordsAtFailure) {
		e.err, e.recordsAtFailure = harness.Mismatch(violation.Got, violation.Want+" ("+violation.Rule+")"), violation.RecordIndex+1
	}
}

func (e *execution) buildLogLocked() eventlog.Log {
	return eventlog.Log{Runtime: e.runtime, VirtualTime: e.runtime.Has(testcase.VirtualTime), Input: runInput, History: e.history, Records: e.records}
}

func (e *execution) isPassing() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err == nil
}

// fail makes err the result of the execution, unless that has already failed or ended.
func (e *execution) fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err == nil && e.ctx.Err() == nil {
		e.err, e.recordsAtFailure = err, len(e.records)
	}
}

// reportViolation fails the execution with a violation.
func (e *execution) reportViolation(got, want string) { e.fail(harness.Mismatch(got, want)) }

// appendRecordLocked adds record to the event log, for the instance with that number.
func (e *execution) appendRecordLocked(instanceNumber int, record eventlog.Record) {
	record.Instance, record.At = instanceNumber, time.Since(e.startTime)
	e.records = append(e.records, record)
	e.eventCount.Add(1)
}

// appendRecord is appendRecordLocked for a caller that does not hold e.mu.
func (e *execution) appendRecord(instanceNumber int, record eventlog.Record) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.appendRecordLocked(instanceNumber, record)
}

// addNote adds a line to the trace. A note that ends in a colon prefixes the next line instead.
func (e *execution) addNote(format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.notes[len(e.records)] = append(e.notes[len(e.records)], fmt.Sprintf(format, args...))
}

// startCall calls fn, which calls the runtime's method name, on a new goroutine. The returned
// channel is closed when fn has returned. A panic or a call of runtime.Goexit in fn is a violation.
func (e *execution) startCall(name string, fn func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		hasReturned := false
		defer func() {
			got := name + " called runtime.Goexit"
			if value := recover(); value != nil {
				got = fmt.Sprintf("%s panicked: %v", name, value)
			}
			if !hasReturned {
				e.fail(&harness.Violation{Got: got, Want: "it to return", Log: string(debug.Stack())})
			}
		}()
		fn()
		hasReturned = true
	}()
	return done
}

// call is startCall followed by a wait. It does nothing if the execution has failed, and
// returns false if it has failed afterwards.
func (e *execution) call(name string, fn func()) bool {
	if e.isPassing() && !e.waitFor(e.startCall(name, fn)) {
		e.reportViolation(name+" did not return", "it to return")
	}
	return e.isPassing()
}

// callTimeout is longer than any call of a correct runtime takes, on the launcher's clock.
func (e *execution) callTimeout() time.Duration {
	switch {
	case !e.runtime.Has(testcase.VirtualTime):
		return 2 * e.env.run.CallTimeout()
	case e.scenario.Agent.Beat > 0:
		return 30 * time.Second // each heartbeat until the timeout costs real time
	}
	return 3 * time.Hour
}

// waitFor reports whether done is closed within callTimeout.
func (e *execution) waitFor(done <-chan struct{}) bool {
	return e.waitWithTimeout(done, e.callTimeout())
}

func (e *execution) waitWithTimeout(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
	case <-e.caseAborted:
		e.fail(context.Canceled)
	}
	return false
}

// buildSpec adds the instructions and the lease settings to config. If config has no heartbeat
// interval, it gets one that is too long to affect the scenario.
func (e *execution) buildSpec(config testcase.Config, waitsForLease bool) subject.Spec {
	spec := config.Agent
	spec.Instructions, spec.Stages = e.script.buildInstructions(e.configVersion)
	spec.StopWhen = config.StopAfterTurns > 0
	spec.Beat = cmp.Or(spec.Beat, 10*time.Minute)
	spec.Silence = 5 * spec.Beat
	if !e.runtime.Has(testcase.VirtualTime) {
		spec.Beat, spec.Silence = 50*time.Millisecond, time.Minute // a lease must not expire because the machine is slow
		if waitsForLease {
			spec.Silence = 5 * spec.Beat
		}
	}
	return spec
}

// bootRuntime boots the runtime with env. It returns nil if the execution has failed.
func (e *execution) bootRuntime(env subject.Env) subject.Instance {
	var booted subject.Instance
	ok := e.call("Boot", func() {
		var err error
		booted, err = e.env.boot(e.ctx, env)
		if err == nil && booted == nil {
			err = errors.New("no instance and no error from Boot")
		}
		if err != nil {
			e.fail(fmt.Errorf("the runtime does not boot: %w", err))
		}
	})
	if !ok {
		return nil
	}
	return booted
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
