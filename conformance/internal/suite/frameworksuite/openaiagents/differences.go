package openaiagents

import "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"

// addDifference marks a program as one that only the official sessions are known to pass.
func addDifference(addSteps func(*generator)) func(*generator) {
	return func(g *generator) {
		g.Program.Differences = true
		addSteps(g)
	}
}

func addEmptyClear(g *generator) { g.Add(op{Kind: opClear, Session: "a"}) }

func addZeroLimit(g *generator) {
	g.Add(g.newAdd("a", 2), op{Kind: opGet, Session: "a", Limit: new(0)})
}

func addIDRead(g *generator) {
	g.Add(op{Kind: opGetID, Session: "a"}, op{Kind: opGetID, Session: "B-1"})
}

func addDefaultLimit(g *generator) {
	g.Add(g.newAdd("a", 1100), op{Kind: opGet, Session: "a", UsesDefaultLimit: true})
}

// addBinaryData stores bytes, which JavaScript's item types allow, but which its runner converts to a data URL first.
func addBinaryData(g *generator) {
	image := value.Dict{"type": "image", "image": value.Dict{"data": []byte{0xff, 0xd8, 0xff, 0xe0}, "mediaType": "image/jpeg"}}
	g.Add(op{Kind: opAdd, Session: "a", Items: value.List{newToolResult(g.Draw.Target, "call", image)}, Unusual: true})
}

func addClearedTransaction(g *generator) {
	transaction := g.newTransaction("a", nil, 1)
	g.Add(transaction, op{Kind: opClear, Session: "a"}, transaction)
}
