package main

import "math/rand/v2"

const stepBytes = 300

// script holds the outputs of one run.
type script struct {
	steps       []string // for each turn, the model's output and then the tool's
	finalOutput string   // ends the run, and is not counted as a step
}

// newScript generates random letters, so that every step is distinct and
// PostgreSQL cannot compress a snapshot to almost nothing.
func newScript(turnCount int) script {
	random := rand.New(rand.NewPCG(1, 1))
	outputs := make([]string, 1+2*turnCount)
	for i := range outputs {
		letters := make([]byte, stepBytes)
		for j := range letters {
			letters[j] = 'a' + byte(random.IntN(26))
		}
		outputs[i] = string(letters)
	}
	return script{finalOutput: outputs[0], steps: outputs[1:]}
}
