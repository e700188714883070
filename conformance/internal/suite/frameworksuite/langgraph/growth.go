package langgraph

import (
	"fmt"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// newChainedPut returns the put of the checkpoint with that number in the scale rule's history.
func newChainedPut(number int) op {
	return op{
		Kind: opPut, Address: mainRoot.withID(formatCheckpointID(number)), Parent: formatCheckpointID(number - 1),
		Metadata: value.Dict{"step": number}, Seconds: number,
	}
}

var growth = fs.Growth[op]{
	Items: 1500,
	Fill: func(_ *fs.Target, itemCount int) (ops []op) {
		for number := range itemCount {
			ops = append(ops, newChainedPut(number+1))
		}
		ops[0].Values = value.Dict{listChannel: value.List{"first"}}
		return ops
	},
	Probes: func(_ *fs.Target, itemCount, round int) []op {
		put := newChainedPut(itemCount + round + 1)
		put.Values = value.Dict{"count": value.List{round}}
		task := op{Kind: opPutWrites, Address: put.Address, Task: formatTaskID(1), ExtraCount: 1}
		return []op{put, newGetTuple(mainRoot), task, newGetTuple(put.Address), {Kind: opList, Address: mainRoot, Limit: new(2)}}
	},
	MoveToHistory: func(o op, index int) op {
		o.Address.Thread = value.Text(fmt.Sprint("history-", index))
		return o
	},
}
