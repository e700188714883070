package childprocess

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/benbjohnson/clock"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// ScenarioRunner executes a scenario in this process, and adds its operations to counters.
type ScenarioRunner func(ctx context.Context, scenario testcase.Scenario, counters *harness.Counters) error

// server is the child's end of the connection. It boots at most one instance.
type server struct {
	runtime      subject.Runtime
	runScenario  ScenarioRunner
	instance     atomic.Pointer[subject.Instance]
	streams      sync.Map // for each Model call in progress, from StreamID to chan string
	lastStreamID atomic.Int64
}

// Serve is the child's side of [Boot] and [RunScenario]. It returns when the parent closes in.
func Serve(in io.Reader, out io.Writer, runtime subject.Runtime, runScenario ScenarioRunner) {
	s := &server{runtime: runtime, runScenario: runScenario}
	<-newConnection(in, out, s.serveMethod).rpc.Done()
}

// serveMethod serves one message from the parent. Hello needs no work.
func (s *server) serveMethod(ctx context.Context, conn *connection, method string, args message) (results message, err error) {
	instance := s.instance.Load()
	switch method {
	case "RunScenario":
		var counters harness.Counters
		err = s.runScenario(ctx, args.Scenario, &counters)
		results.Count = int(counters.Operations.Load())
		results.Violation, _ = errors.AsType[*harness.Violation](err)
	case "Boot":
		instance = new(subject.Instance)
		*instance, err = s.runtime.Boot(ctx, s.newProxyEnv(conn, args.Text, args.Agent))
		s.instance.Store(instance)
	case "Run":
		abort := conn.importSignal(args.AbortID).ctx.Done()
		results.Outcome, err = (*instance).Run(ctx, subject.Request{Conversation: args.Conversation, Key: args.Key, Input: args.Text, Abort: abort, TakeOver: args.Flag})
	case "Cancel":
		results.Flag, err = (*instance).Cancel(ctx, args.Conversation, args.Key)
	case "Close":
		err = (*instance).Close()
	case "Replay":
		results.Steps, err = (*instance).(subject.Replayer).Replay(ctx, args.Replay)
	case methodChunk:
		chunks, _ := s.streams.Load(args.StreamID)
		chunks.(chan string) <- args.Text
	}
	return results, err
}

// newProxyEnv returns an Env whose handlers and listeners call those of the parent.
func (s *server) newProxyEnv(conn *connection, location string, agent subject.Spec) subject.Env {
	callListener := func(method string, args message) message {
		results, _ := conn.call(context.Background(), method, args) // if the parent has exited, so will this process
		return results
	}
	return subject.Env{
		Location: location, Agent: agent, Clock: clock.New(), Random: rand.Float64,
		Model: func(ctx context.Context, prompt []subject.Message, stream func(string)) (subject.Turn, error) {
			return s.callModel(ctx, conn, prompt, stream)
		},
		Tool: func(ctx context.Context, call subject.Call, key string) (string, error) {
			results, err := conn.call(ctx, "Tool", message{Call: call, Key: key})
			return results.Text, err
		},
		Summarize: func(ctx context.Context, prompt []subject.Message) (string, error) {
			results, err := conn.call(ctx, "Summarize", message{Prompt: prompt})
			return results.Text, err
		},
		StopWhen:    func(turnCount int) bool { return callListener("StopWhen", message{Count: turnCount}).Flag },
		OnEvent:     func(event subject.Event) { callListener("OnEvent", message{Event: event}) },
		OnChunk:     func(chunk string) { callListener("OnChunk", message{Text: chunk}) },
		OnToolError: func(c subject.Call, r subject.Result) { callListener("OnToolError", message{Call: c, Result: r}) },
		OnStep:      func(step subject.Step) { callListener("OnStep", message{Steps: []subject.Step{step}}) },
	}
}

// callModel calls the parent's model. It passes the chunks to stream on the caller's goroutine,
// because stream may call a listener, and so must not block the connection's reader.
func (s *server) callModel(ctx context.Context, conn *connection, prompt []subject.Message, stream func(string)) (subject.Turn, error) {
	id, chunks := s.lastStreamID.Add(1), make(chan string, 16)
	s.streams.Store(id, chunks)
	var results message
	var err error
	go func() {
		defer close(chunks) // every chunk precedes the response
		defer s.streams.Delete(id)
		results, err = conn.call(ctx, "Model", message{Prompt: prompt, StreamID: id})
	}()
	for chunk := range chunks {
		stream(chunk)
	}
	return results.Turn, err
}
