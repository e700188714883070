package adk

import (
	"maps"
	"slices"
	"time"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// The features that probeService finds. The name of each field group that the installed version knows is one too.
const (
	hasStaleError  = "StaleSessionError" // the installed version has that class
	overridesBatch = "overrides append_events"
	reloadsStale   = "reloads an outdated object" // in place of rejecting it, as staleSession: "reload" does
)

// prober makes calls until one fails with an error that is not the service's.
type prober struct {
	client *fs.Client
	err    error
}

func (p *prober) send(call fs.Call) (outcome fs.Outcome) {
	if p.err == nil {
		outcome, p.err = p.client.Call(call)
	}
	return outcome
}

func (p *prober) run(o op) fs.Outcome { return p.send(newCall(p.client.Target, o, o.Key)) }

func probeService(client *fs.Client) (features []string, read fs.Call, err error) {
	p, target := &prober{client: client}, client.Target
	errorClass := fs.Choose(target,
		fs.Call{Receiver: value.Module("google.adk.errors"), Method: "StaleSessionError.__name__"},
		fs.Call{Receiver: value.Module("@google/adk"), Method: "StaleSessionError.name"})
	if p.send(errorClass).IsAcknowledged() {
		features = append(features, hasStaleError)
	}
	if name := p.send(fs.Call{Method: "append_events.__qualname__"}); name.IsAcknowledged() && name.Value != "BaseSessionService.append_events" {
		features = append(features, overridesBatch)
	}
	for _, group := range slices.Sorted(maps.Keys(fieldGroups)) {
		spec := eventSpec{Groups: []string{group}, Payload: value.Any{Value: "m"}}
		if spec.toRecord(target).check(target, sameEvent, p.send(fs.Call{Receiver: spec.construct(target)})) == nil {
			features = append(features, group)
		}
	}
	if p.reloadsOutdatedObject() {
		features = append(features, reloadsStale)
	}
	return features, newCall(target, op{Kind: opGet}, newKey(1, 1)), p.err
}

// reloadsOutdatedObject reports whether an append gives an outdated object the event that it lacked.
func (p *prober) reloadsOutdatedObject() bool {
	key := newKey(1, 1)
	for _, o := range []op{
		{Kind: opCreate, Key: key},
		{Kind: opGet, Key: key, Object: 1, AssignsObject: true},
		{Kind: opAppend, Key: key, Events: []eventSpec{{Number: 1}}},
		{Kind: opAppend, Key: key, Object: 1, Events: []eventSpec{{Number: 2, Time: time.Second}}},
	} {
		if !p.run(o).IsAcknowledged() {
			return false
		}
	}
	return len(value.GetItems(value.Get(p.run(op{Kind: opInspect, Key: key, Object: 1}).Value, "events"))) == 2
}
