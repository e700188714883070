package frameworksuite

import "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/testcase"

// Builder collects the steps of a program. A case's index decides how many clients it has and
// whether they are separate processes, so that every seed covers each arrangement.
type Builder[O testcase.Op[O]] struct {
	Draw    Draw
	Program testcase.Program[O]

	clientCount int
}

// NewBuilder returns a builder of an empty program.
func NewBuilder[O testcase.Op[O]](d Draw) *Builder[O] {
	return &Builder[O]{Draw: d, clientCount: 1 + d.Index%2, Program: testcase.Program[O]{Processes: d.Index%4 == 3}}
}

// NewCall returns a step that runs op on client, with a random choice of a Python store's two methods.
func (b *Builder[O]) NewCall(client int, op O) testcase.Step[O] {
	return testcase.Step[O]{Kind: testcase.Call, Client: client, Sync: b.Draw.OneIn(2), Op: op}
}

// Add appends calls, each on a random client.
func (b *Builder[O]) Add(ops ...O) {
	for _, op := range ops {
		b.Program.Steps = append(b.Program.Steps, b.NewCall(b.Draw.Percentile()%b.clientCount, op))
	}
}

// AddReopen appends a step that closes every client.
func (b *Builder[O]) AddReopen() {
	b.Program.Steps = append(b.Program.Steps, testcase.Step[O]{Kind: testcase.Reopen})
}

// Topology says what the racers of a race share.
type Topology int

// The topologies. A race generator should cycle through them with [Builder.CycleTopology].
const (
	ProcessEach Topology = iota
	OneClient
	ClientEach
)

// CycleTopology returns the topology for the case's index, and applies it to the program.
func (b *Builder[O]) CycleTopology() Topology {
	topology := Topology(b.Draw.Index % 3)
	b.Program.Processes, b.clientCount = topology == ProcessEach, 1
	return topology
}

// GetClient returns the client of the racer with that index. Racers share three clients, which
// bounds the number of processes.
func (t Topology) GetClient(racer int) int {
	if t == OneClient {
		return 0
	}
	return racer % 3
}

// AddRace appends a race in which each of sequences is one racer's operations.
func (b *Builder[O]) AddRace(topology Topology, sequences ...[]O) {
	step := testcase.Step[O]{Kind: testcase.Race, Sequences: make([][]testcase.Step[O], len(sequences))}
	for racer, ops := range sequences {
		for _, op := range ops {
			step.Sequences[racer] = append(step.Sequences[racer], b.NewCall(topology.GetClient(racer), op))
		}
	}
	b.Program.Steps = append(b.Program.Steps, step)
}

// AddKill appends a step that runs ops in a new process and kills it: in every third case right after
// the last response, and otherwise during the last call. That call should take about as long as
// the one before it. Each kill costs the start of a process.
func (b *Builder[O]) AddKill(ops ...O) {
	step := testcase.Step[O]{Kind: testcase.Kill, AfterResponse: b.Draw.Index%3 == 0, Sequences: make([][]testcase.Step[O], 1)}
	if !step.AfterResponse {
		step.DelayPercent = 35 + b.Draw.Percentile()/2
	}
	sync := b.Draw.OneIn(2)
	for _, op := range ops {
		step.Sequences[0] = append(step.Sequences[0], testcase.Step[O]{Kind: testcase.Call, Sync: sync, Op: op})
	}
	b.Program.Steps = append(b.Program.Steps, step)
}

// AddOpenAtOnce appends a step that creates a client for each of ops at the same time, in separate
// processes in two cases of three. Each client then runs its operation.
func (b *Builder[O]) AddOpenAtOnce(ops ...O) {
	b.Program.Processes = b.Draw.Index%3 != 2
	step := testcase.Step[O]{Kind: testcase.OpenAtOnce}
	for client, op := range ops {
		step.Sequences = append(step.Sequences, []testcase.Step[O]{b.NewCall(client, op)})
	}
	b.Program.Steps = append(b.Program.Steps, step)
	for _, sequence := range step.Sequences {
		b.Program.Steps = append(b.Program.Steps, sequence...)
	}
}
