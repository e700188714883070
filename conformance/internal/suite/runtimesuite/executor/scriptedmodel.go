package executor

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"

	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/eventlog"
	"github.com/agentconform/agentconform/conformance/internal/suite/runtimesuite/testcase"
	"github.com/agentconform/agentconform/conformance/subject"
)

// scriptedModel produces the scenario's model responses and tracks the attempts of each handler.
// Like a real model, it derives the next turn from the prompt alone, so a repeated call gets the
// same response. For that, every text that it produces has a marker such as "[turn 3]".
type scriptedModel struct {
	turns        []testcase.Turn
	stageOffsets []int // for each stage, the number of turns before it

	// execution.mu guards the rest.
	callCount     int // of all handlers
	currentTurn   int // the turn that the model was last called for
	failureCounts map[handlerID]int
	firstKeys     map[handlerID]string // the first idempotency key of each tool call
}

// handlerID identifies a model call, tool call or summary across its attempts.
type handlerID struct {
	handler     eventlog.Handler
	turn, index int
}

func newScriptedModel(turns []testcase.Turn) scriptedModel {
	m := scriptedModel{turns: turns, stageOffsets: []int{0}, failureCounts: map[handlerID]int{}, firstKeys: map[handlerID]string{}}
	for i, turn := range turns[:len(turns)-1] {
		if len(turn.Calls) == 0 {
			m.stageOffsets = append(m.stageOffsets, i+1)
		}
	}
	return m
}

// buildInstructions returns the instructions of the first stage and of the later ones.
func (m *scriptedModel) buildInstructions(configVersion int) (first string, later []string) {
	var all []string
	for i := range m.stageOffsets {
		all = append(all, fmt.Sprintf("[stage %d] instructions, version %d", i+1, configVersion))
	}
	return all[0], all[1:]
}

var markerPattern = regexp.MustCompile(`\[(stage|turn|summary to turn) (\d+)\]`)

// findNextTurn returns the number, from 1, of the turn that follows prompt.
func (m *scriptedModel) findNextTurn(prompt []subject.Message) int {
	completedCount, stageOffset := 0, 0
	for _, message := range prompt {
		if message.Role == subject.User && message.Content == runInput {
			completedCount = stageOffset // the turns before the input are those of earlier runs
		}
		markers := markerPattern.FindAllStringSubmatch(message.Content, -1)
		if len(markers) == 0 && len(message.Calls) > 0 { // a turn with NoContent
			completedCount++
		}
		for _, marker := range markers {
			number, _ := strconv.Atoi(marker[2]) // the pattern matches only digits
			if marker[1] == "stage" {
				number = m.stageOffsets[min(max(number, 1), len(m.stageOffsets))-1]
				stageOffset = number
			}
			completedCount = max(completedCount, number)
		}
	}
	return completedCount + 1
}

// getTurn returns the turn with that number, or the final turn if there are fewer.
func (m *scriptedModel) getTurn(number int) testcase.Turn {
	return m.turns[min(number, len(m.turns))-1]
}

// buildReply returns the model's response for the turn with that number.
func (m *scriptedModel) buildReply(number int) (reply subject.Turn) {
	turn := m.getTurn(number)
	if !turn.NoContent || len(turn.Calls) == 0 || turn.PaddingBytes > 0 {
		reply.Content = fmt.Sprintf("[turn %d]", number) + buildSuffix(turn.Behavior)
	}
	if turn.HasProviderData { // bytes that a round trip through text or JSON would change
		reply.Provider = fmt.Appendf(nil, "\x00\xff{\"n\": 9007199254740993,\"a\":\"<\\ud83d>\"} %d\n", number)
	}
	for _, call := range turn.Calls {
		reply.Calls = append(reply.Calls, call.Request())
	}
	return reply
}

// findCall returns the current turn's number, and the index and script of request in it. The
// index is -1 if the turn has no such call. Equal calls without an ID are distinguished by key.
func (m *scriptedModel) findCall(request subject.Call, key string) (turn, index int, call testcase.Call) {
	index = -1
	for i, candidate := range m.getTurn(max(m.currentTurn, 1)).Calls {
		if candidate.Request() != request {
			continue
		}
		index, call = i, candidate
		id := handlerID{eventlog.ToolHandler, m.currentTurn, i}
		if _, hasKey := m.firstKeys[id]; !hasKey {
			m.firstKeys[id] = key
		}
		if request.ID != "" || m.firstKeys[id] == key {
			break
		}
	}
	return m.currentTurn, index, call
}

// takeFailure returns the next unused failure of the handler that record identifies, or "".
func (m *scriptedModel) takeFailure(record eventlog.Record, behavior testcase.Behavior) testcase.Failure {
	id := handlerID{record.Handler, record.Turn, record.Index}
	usedCount := m.failureCounts[id]
	if usedCount >= len(behavior.Failures) {
		return ""
	}
	m.failureCounts[id]++
	return behavior.Failures[usedCount]
}

// buildSuffix returns the padding and special characters that end a handler's output.
func buildSuffix(behavior testcase.Behavior) string {
	return buildPadding(behavior.PaddingBytes) + textIf(behavior.SpecialCharacters, " <\"é\U0001F600\u2028\\n%s'\t\r\n ")
}

// buildPadding returns deterministic text that takes at least byteCount bytes even when compressed.
func buildPadding(byteCount int) string {
	data := make([]byte, byteCount)
	_, _ = rand.NewChaCha8([32]byte{byte(byteCount), byte(byteCount >> 8)}).Read(data) // never fails
	return base64.RawStdEncoding.EncodeToString(data)
}

// clonePrompt returns a deep copy, since the runtime may reuse the prompt's memory.
func clonePrompt(prompt []subject.Message) []subject.Message {
	prompt = slices.Clone(prompt)
	for i, message := range prompt {
		prompt[i].Calls, prompt[i].Provider = slices.Clone(message.Calls), slices.Clone(message.Provider)
	}
	return prompt
}
