package adk

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/shrink"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// baseTime is the origin of event timestamps. The official services detect an outdated object only if
// an event is newer than the session's creation, so it is in the future, and it fits in 32 bits.
var baseTime = time.Unix(2_100_000_000, 0)

// toTimestamp returns baseTime plus offset: in seconds for Python, and in milliseconds for JavaScript.
func toTimestamp(target *fs.Target, offset time.Duration) any {
	t := baseTime.Add(offset)
	if target.Language == shim.JavaScript {
		return int(t.UnixMilli())
	}
	seconds, _ := strconv.ParseFloat(fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond()), 64) // always a valid number
	return seconds
}

// toFloat returns a number as a float64, and NaN for any other value.
func toFloat(v any) float64 {
	switch v := v.(type) {
	case int:
		return float64(v)
	case float64:
		return v
	}
	return math.NaN()
}

// eventSpec describes an event.
type eventSpec struct {
	Number  int           `json:"number"` // determines the ID
	Time    time.Duration `json:"time"`   // from baseTime
	Delta   value.Dict    `json:"delta,omitempty"`
	Partial bool          `json:"partial,omitempty"`
	// Groups names the entries of fieldGroups that the event has, and Payload is the user's data in them.
	Groups  []string  `json:"groups,omitempty"`
	Payload value.Any `json:"payload,omitzero"`
}

// getID returns an ID in the format that the framework generates. IDs do not sort as their numbers do.
func (s eventSpec) getID(target *fs.Target) string {
	prefix := fmt.Sprintf("%c%07d", "ebfadc"[s.Number%6], s.Number)
	return fs.Choose(target, prefix+"-0000-4000-8000-000000000000", prefix)
}

// toRecord returns the event's fields, except for its timestamp and its delta.
func (s eventSpec) toRecord(target *fs.Target) record {
	author, role := "agent", "model"
	if s.Number%3 == 0 {
		author, role = "user", "user"
	}
	r := record{"id": s.getID(target), "invocation_id": "i1", "author": author}
	for _, group := range s.Groups {
		r.merge(fieldGroups[group](target, s.Payload.Value))
	}
	if content, ok := r["content"].(record); ok {
		content["role"] = role
	}
	return r
}

// construct returns the expression that creates the event.
func (s eventSpec) construct(target *fs.Target) value.Construct {
	r := s.toRecord(target)
	r["timestamp"] = toTimestamp(target, s.Time)
	if len(s.Delta) > 0 {
		r.merge(record{"actions": record{"state_delta": s.Delta}})
	}
	if s.Partial {
		r["partial"] = true
	}
	return fs.Choose(target,
		value.Construct{Module: "google.adk.events", Name: "Event", Keywords: r.toDict(target)},
		value.Construct{Module: "@google/adk", Name: "createEvent", Args: value.List{r.toDict(target)}})
}

// timestampTolerance lets a Python service round a timestamp to microseconds.
const timestampTolerance = 1.5e-6

// checkStored returns a mismatch unless the event with that index in a session is the stored form of s.
func (s eventSpec) checkStored(target *fs.Target, o fs.Outcome, index int) *fs.Mismatch {
	if mismatch := s.toRecord(target).check(target, sameEvent, o, "events", index); mismatch != nil {
		return mismatch
	}
	path, timestamp := value.Path{"events", index, "timestamp"}, toTimestamp(target, s.Time)
	if isClose := math.Abs(toFloat(value.Get(o.Value, path...))-toFloat(timestamp)) < timestampTolerance; !isClose {
		return fs.ExpectEqual(sameEvent, o, path, timestamp)
	}
	path, delta := value.Path{"events", index, "actions", translateName(target, "state_delta")}, removeTempKeys(s.Delta)
	if len(delta) == 0 {
		return fs.ExpectOneOf(trimsTempKeys, o, path, delta, nil)
	}
	if len(delta) < len(s.Delta) {
		return fs.ExpectEqual(trimsTempKeys, o, path, delta)
	}
	return fs.ExpectEqual(sameEvent, o, path, delta)
}

func (s eventSpec) validate(batchSize int) error {
	for _, group := range s.Groups {
		if fieldGroups[group] == nil {
			return fmt.Errorf("an event has the group %q, want one of %q", group, slices.Sorted(maps.Keys(fieldGroups)))
		}
	}
	return cmp.Or(engine.CheckRange("number", s.Number, 0, maxCount),
		value.ValidateSize(s.Delta, batchSize), value.ValidateSize(s.Payload.Value, batchSize*len(s.Groups)))
}

func (s eventSpec) shrink() iter.Seq[eventSpec] {
	return shrink.Build(s, func(b *shrink.Builder[eventSpec]) {
		shrink.ReplaceField(b, func(s *eventSpec) *[]string { return &s.Groups }, shrink.RemoveChunks)
		shrink.ReplaceField(b, func(s *eventSpec) *value.Dict { return &s.Delta }, value.ShrinkDict)
		if len(s.Groups) > 0 {
			shrink.ReplaceField(b, func(s *eventSpec) *value.Any { return &s.Payload }, value.Shrink)
		}
	})
}

func newContent(part record) record { return record{"content": record{"parts": []record{part}}} }

// toBinary returns data as a part holds it: bytes in Python, and base64 in JavaScript.
func toBinary(target *fs.Target, data ...byte) any {
	return fs.Choose[any](target, data, base64.StdEncoding.EncodeToString(data))
}

// fieldGroups build the optional fields of an event around a payload.
var fieldGroups = map[string]func(target *fs.Target, payload any) record{
	"text": func(_ *fs.Target, payload any) record {
		switch payload.(type) {
		case string, value.Repeat:
			return newContent(record{"text": payload})
		}
		return newContent(record{"text": "m"})
	},
	"function-call": func(_ *fs.Target, payload any) record {
		return newContent(record{"function_call": record{"id": "call-1", "name": "get_data", "args": value.Dict{"value": payload}}})
	},
	"function-response": func(_ *fs.Target, payload any) record {
		return newContent(record{"function_response": record{"id": "call-1", "name": "get_data", "response": value.Dict{"value": payload}}})
	},
	"custom-metadata": func(_ *fs.Target, payload any) record {
		return record{"custom_metadata": value.Dict{"value": payload}}
	},
	"part-metadata": func(_ *fs.Target, payload any) record {
		return newContent(record{"text": "m", "part_metadata": value.Dict{"value": payload}})
	},
	"agent-state": func(_ *fs.Target, payload any) record {
		return record{"actions": record{"agent_state": value.Dict{"value": payload}}}
	},
	"output": func(_ *fs.Target, payload any) record { return record{"output": payload} },
	"inline-data": func(target *fs.Target, _ any) record {
		return newContent(record{"inline_data": record{"mime_type": "image/jpeg", "data": toBinary(target, 0xff, 0xd8, 0xff, 0xe0, 0, 0xfb, 0xff)}})
	},
	"inline-text": func(target *fs.Target, _ any) record { // bytes that are also valid UTF-8 and valid base64
		return newContent(record{"inline_data": record{"mime_type": "text/plain", "data": toBinary(target, []byte("text")...)}})
	},
	"thought": func(target *fs.Target, _ any) record {
		return newContent(record{"text": "m", "thought": true, "thought_signature": toBinary(target, 0x80, 0, 0xfe)})
	},
	"file-and-code": func(*fs.Target, any) record {
		return record{"content": record{"parts": []record{
			{"file_data": record{"file_uri": "file:///a.pdf", "mime_type": "application/pdf"}},
			{"executable_code": record{"code": "print(1)", "language": "PYTHON"}},
			{"code_execution_result": record{"outcome": "OUTCOME_OK", "output": "1\n"}},
		}}}
	},
	"branch": func(target *fs.Target, _ any) record {
		return record{"branch": "root.child", "long_running_tool_ids": fs.Choose[any](target, value.Set{"call-1", "call-2"}, value.List{"call-1", "call-2"})}
	},
	"status": func(*fs.Target, any) record {
		return record{"turn_complete": true, "interrupted": true, "error_code": "MAX_TOKENS", "error_message": "too long", "finish_reason": "MAX_TOKENS"}
	},
	"usage": func(*fs.Target, any) record {
		return record{
			"usage_metadata":     record{"prompt_token_count": 7, "candidates_token_count": 0, "total_token_count": 7},
			"grounding_metadata": record{"web_search_queries": value.List{"query"}},
		}
	},
	"transcription": func(*fs.Target, any) record {
		return record{"input_transcription": record{"text": "in"}, "output_transcription": record{"text": "out"}, "model_version": "model-1"}
	},
	"actions": func(*fs.Target, any) record {
		return record{"actions": record{
			"artifact_delta": value.Dict{"my_file.txt": 0, "myFile.txt": 2}, "transfer_to_agent": "other_agent", "escalate": true, "skip_summarization": true,
		}}
	},
	"confirmation": func(_ *fs.Target, payload any) record {
		return record{"actions": record{"end_of_agent": true, "requested_tool_confirmations": record{
			"call1": record{"hint": "Proceed?", "confirmed": false, "payload": value.Dict{"value": payload}},
		}}}
	},
	"compaction": func(target *fs.Target, _ any) record {
		return record{"actions": record{"compaction": record{
			"start_timestamp": toTimestamp(target, 0), "end_timestamp": toTimestamp(target, time.Millisecond),
			"compacted_content": record{"role": "model", "parts": []record{{"text": "summary"}}},
		}}}
	},
}
