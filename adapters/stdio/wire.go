package stdio

import (
	"fmt"
	"unicode/utf8"

	"github.com/agentconform/agentconform/driver"
)

// utf8String fails to encode unless it is valid UTF-8. encoding/json would replace
// the invalid bytes of a plain string, which could make two distinct names equal.
type utf8String string

func (t utf8String) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(t)) {
		return nil, fmt.Errorf("%w: %q is not UTF-8", driver.ErrInvalid, string(t))
	}
	return []byte(t), nil
}

// The params of each method. Field order determines the order on the wire.
type (
	locationParams struct {
		Location utf8String `json:"location"`
	}
	lockParams struct {
		Location     utf8String `json:"location"`
		Conversation utf8String `json:"conversation"`
	}
	unlockParams struct {
		Lock int64 `json:"lock"`
	}
	closeParams struct {
		Handle int64 `json:"handle"`
	}
	conversationParams struct {
		Handle       int64      `json:"handle"`
		Conversation utf8String `json:"conversation"`
	}
	commitParams struct {
		conversationParams
		Expected   int64           `json:"expected"`
		Purge      bool            `json:"purge"`
		Trims      []wireTrim      `json:"trims"`
		Entries    []wireEntry     `json:"entries"`
		Runs       []wireRun       `json:"runs"`
		Admissions []wireAdmission `json:"admissions"`
	}
	runParams struct {
		conversationParams
		ID utf8String `json:"id"`
	}
	admissionParams struct {
		conversationParams
		Key utf8String `json:"key"`
	}
	readParams struct {
		conversationParams
		Log   utf8String `json:"log"`
		After int64      `json:"after"`
		Limit int        `json:"limit"`
	}
	recoverableParams struct {
		Handle int64      `json:"handle"`
		Cursor utf8String `json:"cursor"`
		Limit  int        `json:"limit"`
	}
)

func (p conversationParams) getHandle() int64 { return p.Handle }
func (p recoverableParams) getHandle() int64  { return p.Handle }

// The results of each method. A pointer field is required, and nil if the peer omitted it.
type (
	helloResult struct {
		Protocol  *int     `json:"protocol"`
		Name      string   `json:"name"`
		Traits    []string `json:"traits,omitempty"`
		MaxData   int      `json:"maxData,omitempty"`
		MaxChange int      `json:"maxChange,omitempty"`
		MaxItems  int      `json:"maxItems,omitempty"`
	}
	openResult struct {
		Handle *int64 `json:"handle"`
	}
	lockResult struct {
		Lock *int64 `json:"lock"`
	}
	headResult struct {
		Version *int64    `json:"version"`
		Active  []wireRun `json:"active"`
	}
	readResult struct {
		Entries []wireEntry `json:"entries"`
	}
	recoverableResult struct {
		Runs   []wireRunRef `json:"runs"`
		Cursor string       `json:"cursor"`
	}
)

// These methods implement jsonrpc.Validator.

func (r openResult) Validate() error { return requireField("handle", r.Handle) }
func (r lockResult) Validate() error { return requireField("lock", r.Lock) }
func (r headResult) Validate() error { return requireField("version", r.Version) }

func (r helloResult) Validate() error {
	switch {
	case r.Protocol != nil && *r.Protocol != protocolVersion:
		return fmt.Errorf("protocol version %d, want %d", *r.Protocol, protocolVersion)
	case min(r.MaxData, r.MaxChange, r.MaxItems) < 0:
		return fmt.Errorf("a negative limit: maxData %d, maxChange %d, maxItems %d", r.MaxData, r.MaxChange, r.MaxItems)
	}
	return requireField("protocol", r.Protocol)
}

func requireField[T any](name string, field *T) error {
	if field == nil {
		return fmt.Errorf("a result of the wrong shape: it has no %q", name)
	}
	return nil
}

// The JSON forms of the records of package driver.
type (
	wireTrim struct {
		Log  utf8String `json:"log"`
		From int64      `json:"from"`
		To   int64      `json:"to"`
	}
	wireEntry struct {
		Log      utf8String `json:"log"`
		Position int64      `json:"position"`
		Data     []byte     `json:"data"`
	}
	wireRun struct {
		ID     utf8String `json:"id"`
		Active bool       `json:"active"`
		Data   []byte     `json:"data"`
	}
	wireAdmission struct {
		Key  utf8String `json:"key"`
		Data []byte     `json:"data"`
	}
	wireRunRef struct {
		Conversation utf8String `json:"conversation"`
		ID           utf8String `json:"id"`
	}
)

func encodeTrim(t driver.Trim) wireTrim { return wireTrim{utf8String(t.Log), t.From, t.To} }

func encodeEntry(e driver.Entry) wireEntry {
	return wireEntry{utf8String(e.Log), e.Position, emptyIfNil(e.Data)}
}

func encodeRun(r driver.Run) wireRun { return wireRun{utf8String(r.ID), r.Active, emptyIfNil(r.Data)} }

func encodeRunRef(r driver.RunRef) wireRunRef {
	return wireRunRef{utf8String(r.Conversation), utf8String(r.ID)}
}

func encodeAdmission(a driver.Admission) wireAdmission {
	return wireAdmission{utf8String(a.Key), emptyIfNil(a.Data)}
}

func decodeTrim(t wireTrim) driver.Trim {
	return driver.Trim{Log: string(t.Log), From: t.From, To: t.To}
}

func decodeEntry(e wireEntry) driver.Entry {
	return driver.Entry{Log: string(e.Log), Position: e.Position, Data: e.Data}
}

func decodeRun(r wireRun) driver.Run {
	return driver.Run{ID: string(r.ID), Active: r.Active, Data: r.Data}
}

func decodeAdmission(a wireAdmission) driver.Admission {
	return driver.Admission{Key: string(a.Key), Data: a.Data}
}

func decodeRunRef(r wireRunRef) driver.RunRef {
	return driver.RunRef{Conversation: string(r.Conversation), ID: string(r.ID)}
}

// emptyIfNil makes nil data encode as "" rather than null.
func emptyIfNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// mapSlice applies convert to each item. It never returns nil, which would encode as null.
func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
