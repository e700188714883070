package frameworksuite

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"
)

// executor runs one program against a store and a model.
type executor[O testcase.Op[O]] struct {
	session *session
	model   Model[O]
	atomic  bool
}

func (s Suite[O]) newExecutor(ctx context.Context, run *harness.CaseRun, target *Target, p testcase.Program[O]) *executor[O] {
	return &executor[O]{session: newSession(ctx, run, target, p.Processes), model: s.NewModel(target, p.Differences), atomic: p.Atomic}
}

// runProgram runs the steps of p, and then reads everything back.
func (s Suite[O]) runProgram(ctx context.Context, run *harness.CaseRun, target *Target, p testcase.Program[O]) error {
	e := s.newExecutor(ctx, run, target, p)
	for _, step := range p.Steps {
		if err := e.runStep(step); err != nil {
			return e.session.explain(err)
		}
	}
	_, err := e.readBack()
	return e.session.explain(err)
}

func (e *executor[O]) runStep(step testcase.Step[O]) (err error) {
	switch step.Kind {
	case testcase.Call:
		_, err = e.runCall(e.session.getClient(step.Client), step, false)
	case testcase.Reopen:
		err = e.session.closeClients()
	case testcase.OpenAtOnce:
		err = e.runOpenAtOnce(step)
	case testcase.Race:
		err = e.runRace(step)
	case testcase.Kill:
		err = e.runKill(step)
	}
	return err
}

// plan returns the event for step with no outcome yet, or nil if the step does not apply.
func plan[O testcase.Op[O]](model Model[O], client *Client, step testcase.Step[O]) (*Event[O], error) {
	call, err := model.Plan(client, step.Op)
	if call == nil || err != nil {
		return nil, err
	}
	if _, err := client.openStore(call.StoreKey); err != nil {
		if _, isRejected := errors.AsType[openError](err); isRejected && call.MayRejectKey {
			*client.log = (*client.log)[:len(*client.log)-1]
			return nil, nil
		}
		return nil, err
	}
	return &Event[O]{Op: step.Op, Client: client, Call: *call, Outcome: Outcome{Unseen: true}}, nil
}

// toError avoids an error that holds a nil pointer.
func toError(mismatch *Mismatch) error {
	if mismatch == nil {
		return nil
	}
	return mismatch
}

// runCall makes one call with no other in progress, and checks it. The event is nil if the step does not apply.
func (e *executor[O]) runCall(client *Client, step testcase.Step[O], isReadBack bool) (*Event[O], error) {
	event, err := plan(e.model, client, step)
	if event == nil {
		return nil, err
	}
	var statement script.Statement
	event.Outcome, statement, err = client.send(event.Call, step.Sync)
	statement.IsReadBack = isReadBack && err == nil
	e.session.statements = append(e.session.statements, statement)
	if err != nil {
		return nil, err
	}
	return event, toError(e.model.Apply(*event))
}

// readBack checks the model's reads on client 0, alternating between a Python store's two kinds of method.
func (e *executor[O]) readBack() (events []Event[O], _ error) {
	for i, op := range e.model.ListReadBacks() {
		event, err := e.runCall(e.session.getClient(0), testcase.Step[O]{Op: op, Sync: i%2 == 0}, true)
		if err != nil {
			return nil, err
		}
		if event != nil {
			events = append(events, *event)
		}
	}
	return events, nil
}

// runOpenAtOnce creates a store on each of the step's clients at the same time.
func (e *executor[O]) runOpenAtOnce(step testcase.Step[O]) error {
	s := e.session
	var clients []*Client
	for _, sequence := range step.Sequences {
		if len(sequence) > 0 && !slices.Contains(clients, s.getClient(sequence[0].Client)) {
			clients = append(clients, s.getClient(sequence[0].Client))
		}
	}
	statement := script.Statement{Kind: script.Concurrent, Sequences: make([][]script.Statement, len(clients))}
	for i, client := range clients {
		if _, err := s.getPeer(client.process); err != nil {
			return err
		}
		client.log = &statement.Sequences[i]
		defer func() { client.log = &s.statements }()
	}
	s.statements = append(s.statements, statement)
	return s.run.RunParallel(len(clients), func(_ context.Context, i int) error {
		_, err := clients[i].openStore("")
		return err
	})
}

// runRace runs the step's sequences concurrently, and checks the results together.
func (e *executor[O]) runRace(step testcase.Step[O]) error {
	events, err := e.sendRace(step)
	if err != nil || len(events) == 0 {
		return err
	}
	return e.checkOverlapping(events)
}

// sendRace plans every sequence, runs them concurrently, and returns their events unchecked.
func (e *executor[O]) sendRace(step testcase.Step[O]) ([]Event[O], error) {
	s := e.session
	events := make([][]Event[O], len(step.Sequences))
	preferSync := make([][]bool, len(step.Sequences))
	for i, sequence := range step.Sequences {
		assumed := e.model.Clone() // in which the sequence's earlier calls have succeeded
		for _, nested := range sequence {
			event, err := plan(assumed, s.getClient(nested.Client), nested)
			if err != nil {
				return nil, err
			}
			if event != nil {
				_ = assumed.Apply(*event) // an Unseen outcome has no mismatch
				events[i], preferSync[i] = append(events[i], *event), append(preferSync[i], nested.Sync)
			}
		}
	}
	statement := script.Statement{Kind: script.Concurrent, Sequences: make([][]script.Statement, len(events))}
	err := s.run.RunParallel(len(events), func(_ context.Context, i int) error {
		planned := events[i]
		events[i] = nil
		for j, event := range planned {
			// With an exclusive module, planning a call on another store key has closed this one's store.
			if event.Client.GetStoreName(event.Call.StoreKey) == "" {
				break
			}
			outcome, sent, err := event.Client.send(event.Call, preferSync[i][j])
			event.Outcome, statement.Sequences[i] = outcome, append(statement.Sequences[i], sent)
			events[i] = append(events[i], event)
			if err != nil || outcome.Error != nil { // the later calls were planned on this one's success
				return err
			}
		}
		return nil
	})
	statement.Sequences = slices.DeleteFunc(statement.Sequences, func(sequence []script.Statement) bool { return len(sequence) == 0 })
	if len(statement.Sequences) == 0 {
		return nil, err
	}
	s.statements = append(s.statements, statement)
	return slices.Concat(events...), err
}

// runKill runs the step's calls in a process of their own, and kills it during or just after the last.
func (e *executor[O]) runKill(step testcase.Step[O]) error {
	s := e.session
	if len(step.Sequences) == 0 || len(step.Sequences[0]) == 0 || !s.target.IsDurable() {
		return nil
	}
	if err := s.closeClients(); err != nil {
		return err
	}
	client := s.newClientInOwnProcess()
	peer, err := s.getPeer(client.process)
	if err != nil {
		return err
	}
	calls := step.Sequences[0]
	last := calls[len(calls)-1]
	if !step.AfterResponse {
		calls = calls[:len(calls)-1]
	}
	var duration time.Duration
	for _, nested := range calls {
		event, err := e.runCall(client, nested, false)
		if err != nil {
			return err
		}
		if event != nil {
			duration = event.Outcome.End.Sub(event.Outcome.Start)
		}
	}
	var interrupted *Event[O]
	if !step.AfterResponse {
		if interrupted, err = plan(e.model, client, last); err != nil {
			return err
		}
	}
	s.run.Counters.Points.Add(1)
	statement := script.Statement{Kind: script.Kill, Process: client.process}
	if interrupted == nil {
		peer.Process.Kill()
		s.statements = append(s.statements, statement)
		_, err := e.readBack()
		return err
	}
	statement.Delay = duration * time.Duration(step.DelayPercent) / 100
	time.AfterFunc(statement.Delay, peer.Process.Kill)
	outcome, sent, _ := client.send(interrupted.Call, last.Sync) // an error is the kill, or has aborted the case
	peer.Process.Kill()
	if outcome.IsAcknowledged() {
		s.statements = append(s.statements, sent, script.Statement{Kind: script.Kill, Process: client.process})
	} else {
		statement.Sequences = [][]script.Statement{{sent}}
		s.statements = append(s.statements, statement)
	}
	// A server may still apply a request that the process sent before it died.
	s.run.Sleep(max(minDrainTime, 3*duration))
	interrupted.Outcome = outcome
	if outcome.IsAcknowledged() {
		if mismatch := e.model.Apply(*interrupted); mismatch != nil {
			return mismatch
		}
		_, err := e.readBack()
		return err
	}
	return e.checkOverlapping([]Event[O]{*interrupted})
}

const minDrainTime = 100 * time.Millisecond

// checkOverlapping checks the events of a race or a kill, and the reads that follow them.
func (e *executor[O]) checkOverlapping(events []Event[O]) error {
	before := e.model.Clone()
	if mismatch := e.model.ApplyOverlapping(events); mismatch != nil {
		return mismatch
	}
	reads, err := e.readBack()
	if err != nil || !e.atomic {
		return err
	}
	search := orderSearch[O]{reads: reads, stepsLeft: maxSearchSteps}
	switch {
	case search.findOrder(before, events):
		return nil
	case search.stepsLeft <= 0:
		return errors.New("internal error: the race has too many calls to search for their order")
	}
	return newAtomicityMismatch(slices.Concat(events, reads))
}
