package openaiagents

import (
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// placeholderID is the item ID that the Python SDK gives every output of a Chat Completions model.
const placeholderID = "__fake_id__"

const imageURL = "data:image/png;base64,iVBORw0KGgo+/w=="

// newMessage returns an item that is valid in both languages.
func newMessage(content any) value.Dict {
	return value.Dict{"type": "message", "role": "user", "content": content}
}

// newToolResult returns the result of the call with callID.
func newToolResult(target *fs.Target, callID string, output any) value.Dict {
	return fs.Choose(target,
		value.Dict{"type": "function_call_output", "call_id": callID, "output": output},
		value.Dict{"type": "function_call_result", "callId": callID, "name": "work", "status": "completed", "output": output})
}

// listItemTypes returns the items of one turn in the form that the target's runner stores. Each contains text,
// and the first is a plain message.
func listItemTypes(target *fs.Target, text string) value.List {
	inputText := value.Dict{"type": "input_text", "text": text}
	return value.List{
		newMessage(text),
		value.Dict{"role": "user", "content": text},
		newMessage(value.List{inputText, value.Dict{"type": "input_image", fs.Choose(target, "image_url", "image"): imageURL, "detail": "auto"}}),
		fs.Choose(target,
			value.Dict{"type": "reasoning", "id": placeholderID, "summary": value.List{value.Dict{"type": "summary_text", "text": text}}, "encrypted_content": "gAAA+/=="},
			value.Dict{"type": "reasoning", "id": placeholderID, "content": value.List{inputText}, "providerData": value.Dict{"encrypted_content": "gAAA+/=="}}),
		value.Dict{"type": "function_call", "id": placeholderID, fs.Choose(target, "call_id", "callId"): text, "name": "work", "arguments": `{"b": 1.0, "a": []}`},
		newToolResult(target, text, fs.Choose[any](target, "", value.Dict{"type": "text", "text": ""})),
		value.Dict{"type": "message", "id": placeholderID, "role": "assistant", "status": "completed", "content": value.List{fs.Choose(target,
			value.Dict{"type": "output_text", "text": text, "annotations": value.List{}}, value.Dict{"type": "output_text", "text": text})}},
	}
}
