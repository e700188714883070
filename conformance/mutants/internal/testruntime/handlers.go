package testruntime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/reference/store"
)

// effect is one running handler.
type effect struct {
	command command
	cancel  context.CancelFunc
	result  entry // set by the handler's goroutine before it sends the effect to runner.finished
}

// notifyListeners executes the OnEvent and OnToolError commands. A listener's panic is
// ignored.
func (r *runner) notifyListeners(commands ...command) {
	for _, c := range commands {
		err := recoverPanic(func() error {
			switch c.Kind {
			case kindEvent:
				r.env.OnEvent(c.Event)
			case kindToolError:
				r.env.OnToolError(c.Call, c.Result)
			}
			return nil
		})
		if err != nil && r.bugs.has(ListenerPanicStopsRun) {
			r.listenerErr = err
		}
	}
}

// recoverPanic calls call, and converts a panic into an error.
func recoverPanic(call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return call()
}

// startHandlers executes the commands that start or cancel a handler. The state s is the
// one after their transition.
func (r *runner) startHandlers(s state, abort <-chan struct{}, commands ...command) {
	for _, c := range commands {
		if c.Kind == kindCancelTool {
			if i := slices.IndexFunc(r.effects, func(e *effect) bool { return e.command.Index == c.Index }); i >= 0 {
				r.removeEffect(r.effects[i])
			}
		}
		if !c.startsHandler() {
			continue
		}
		ctx, cancel := context.WithCancel(r.ctx)
		e, run, entered := &effect{command: c, cancel: cancel}, r.run, make(chan struct{})
		r.effects = append(r.effects, e)
		r.handlers.Go(func() {
			interrupted := r.checkInterrupted(abort) != nil
			close(entered)
			if interrupted {
				return
			}
			e.result = r.callHandler(ctx, c, s, run)
			select {
			case r.finished <- e:
			case <-r.stopped:
				r.handleLateResult(run, c, e.result)
			}
		})
		<-entered
	}
}

// removeEffect cancels the context of e, and reports whether its result was still needed.
func (r *runner) removeEffect(e *effect) bool {
	i := slices.Index(r.effects, e)
	if i < 0 {
		return false
	}
	e.cancel()
	r.effects = slices.Delete(r.effects, i, i+1)
	// With ResultAfterTimeout, a tool's handler can outlive its turn; its index is then invalid.
	return e.command.Kind != kindTool || r.state.Phase == phaseTools && e.command.Index < len(r.state.getLastTurn().CallStates)
}

// cancelEffects cancels every running handler, without waiting for it.
func (r *runner) cancelEffects() {
	for _, e := range r.effects {
		e.cancel()
	}
	close(r.stopped)
	if r.bugs.has(WaitsForHandlers) {
		r.handlers.Wait()
	}
}

// callHandler calls the handler for c and returns its result as an entry. It runs on its
// own goroutine, so it reads no mutable field of the runner.
func (r *runner) callHandler(ctx context.Context, c command, s state, run store.Run) entry {
	e := entry{Kind: c.Kind, Index: c.Index}
	var chunks []string
	stream := func(chunk string) {
		if r.bugs.has(ChunksStored) {
			chunks = append(chunks, chunk)
			e.Extra = chunks
		}
		if ctx.Err() == nil && !isClosed(r.request.Abort) || r.bugs.has(LateChunks) {
			_ = recoverPanic(func() error { r.env.OnChunk(chunk); return nil }) // a listener's panic must not affect the run
		}
	}
	err := recoverPanic(func() (err error) {
		switch c.Kind {
		case kindModel:
			e.Turn, err = r.env.Model(ctx, s.renderPrompt(r.history, r.bugs), stream)
		case kindSummary:
			e.Turn.Content, err = r.env.Summarize(ctx, renderTurns(s.Turns[:s.CompactCount], r.bugs))
		default:
			e.Result.Value, err = r.env.Tool(ctx, c.Call, r.bugs.buildIdempotencyKey(run, s.TurnCount, c.Index))
		}
		return err
	})
	if err == nil {
		return e
	}
	e = entry{Kind: c.Kind, Index: c.Index, Failed: true, Result: subject.Result{Tag: "thrown"}}
	if tagged, ok := errors.AsType[*subject.ToolError](err); ok {
		e.Result.Tag = tagged.Tag
	}
	return e
}

// buildIdempotencyKey returns a key that is unique to the call and the same in all its
// attempts, unless a bug is injected.
func (bugs bugSet) buildIdempotencyKey(run store.Run, turn, index int) string {
	scope := run.ID // random, so unique to the conversation too
	switch {
	case bugs.has(KeyWithoutConversation):
		scope = run.Key
	case bugs.has(KeyWithoutTurn):
		turn = 0
	case bugs.has(KeyWithoutIndex):
		index = 0
	case bugs.has(KeyPerLease):
		scope += fmt.Sprint("@", run.Token)
	}
	return fmt.Sprintf("%s/%d/%d", scope, turn, index)
}
