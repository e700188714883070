package langgraph

import (
	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// The features that probeStore reports.
const (
	hasSortKey      = "the framework defines the order of pending writes"
	hasTaskPath     = "putWrites takes a task path"
	hasSendsWaiver  = "the official suite waives pending sends"
	hasSerializer   = "the store has a serializer"
	checkpointsInJS = "@langchain/langgraph-checkpoint"
)

// profile is what the model needs to know about the store and the installed framework.
type profile struct {
	language       shim.Language
	hasSortKey     bool
	hasTaskPath    bool
	hasHistory     bool
	mustMigrate    bool // pending sends
	hasDifferences bool // the clauses that are only observed count too
}

func newProfile(t *fs.Target, differences bool) profile {
	p := profile{language: t.Language, hasSortKey: t.Has(hasSortKey), hasTaskPath: t.Has(hasTaskPath), hasDifferences: differences}
	history := p.newCall(opGetHistory)
	p.hasHistory = t.Has(history.Method) || t.Has(history.AsyncMethod)
	p.mustMigrate = !p.isPython() && !t.Has(hasSendsWaiver)
	return p
}

func (p profile) isPython() bool { return p.language == shim.Python }

func (p profile) choose(python, javaScript string) string {
	return shim.Choose(p.language, python, javaScript)
}

// methodNames holds the Python and the JavaScript method of each operation that calls the store.
var methodNames = map[opKind][2]string{
	opPut: {"put", "put"}, opPutWrites: {"put_writes", "putWrites"}, opGetTuple: {"get_tuple", "getTuple"},
	opGet: {"get", "get"}, opList: {"list", "list"}, opDeleteThread: {"delete_thread", "deleteThread"},
	opGetHistory:    {"get_delta_channel_history", "getDeltaChannelHistory"},
	opPruneToLatest: {"prune"}, opPruneAll: {"prune"}, opCopyThread: {"copy_thread"}, opDeleteForRuns: {"delete_for_runs"},
}

// newCall returns a call of the method for kind. Its Method is "" if the language has none.
func (p profile) newCall(kind opKind, args ...any) *fs.Call {
	names := methodNames[kind]
	return &fs.Call{Method: p.choose(names[0], names[1]), AsyncMethod: "a" + names[0], Args: args}
}

// probeStore finds the features of the store, its serializer and the installed framework.
func probeStore(client *fs.Client) (features []string, read fs.Call, err error) {
	p := profile{language: client.Target.Language}
	config := newConfig(address{Thread: "probe", ID: formatCheckpointID(1)})
	read = *p.newCall(opGetTuple, config)
	for _, probe := range []struct {
		feature string
		call    *fs.Call
		isFound func(fs.Outcome) bool
	}{
		{hasSortKey, &fs.Call{
			Receiver: value.Module(p.choose("langgraph.checkpoint.base", checkpointsInJS)), Method: p.choose("writes_sort_key", "writesSortKey"), Args: value.List{""},
		}, fs.Outcome.IsAcknowledged},
		// Python's Pregel loop passes no path to a method that has no such parameter.
		{
			hasTaskPath, p.newCall(opPutWrites, config, value.List{value.Tuple{listChannel, 1}}, formatTaskID(1), ""),
			func(o fs.Outcome) bool { return !p.isPython() || !o.Error.HasType("TypeError") },
		},
		{hasSendsWaiver, &fs.Call{Method: "constructor.name"}, func(o fs.Outcome) bool { return o.Value == "MongoDBSaver" }},
		{hasSerializer, p.newDumpCall(1), fs.Outcome.IsAcknowledged},
	} {
		outcome, err := client.Call(*probe.call)
		if err != nil {
			return nil, read, err
		}
		if probe.isFound(outcome) {
			features = append(features, probe.feature)
		}
	}
	losses, err := p.findSerializerLosses(client)
	return append(features, losses...), read, err
}
