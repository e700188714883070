package adk

import (
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// newCall returns the call that performs o on the session with that key.
func newCall(target *fs.Target, o op, key sessionKey) fs.Call {
	var call fs.Call
	object := value.Variable(getVariableName(o))
	args := record{"app_name": key.App, "user_id": key.User, "session_id": key.ID}
	switch o.Kind {
	case opCreate:
		call.Method, call.Assign = "create_session", string(object)
		if o.GeneratesID {
			delete(args, "session_id")
		}
		if len(o.State) > 0 {
			args["state"] = o.State
		}
	case opGet:
		call.Method = "get_session"
		if o.AssignsObject {
			call.Assign = string(object)
		}
		if o.isFiltered() {
			args["config"] = newGetConfig(target, o)
		}
	case opList:
		call.Method, args = "list_sessions", newListRequest(o)
	case opDelete:
		call.Method = "delete_session"
	case opAppend:
		call.Method, args = "append_event", record{"session": object, "event": o.Events[0].construct(target)}
	case opAppendBatch:
		events := value.List{}
		for _, spec := range o.Events {
			events = append(events, spec.construct(target))
		}
		call.Method, args = "append_events", record{"session": object, "events": events}
	case opUserState:
		call.Method = "get_user_state"
		delete(args, "session_id")
	case opInspect:
		return fs.Call{Receiver: object}
	}
	call.Method = translateName(target, call.Method)
	if target.Language == shim.Python {
		call.Keywords = args.toDict(target)
	} else {
		call.Args = value.List{args.toDict(target)}
	}
	return call
}

func newGetConfig(target *fs.Target, o op) any {
	config := record{}
	if o.Recent != nil {
		config["num_recent_events"] = *o.Recent
	}
	if o.After != nil {
		config["after_timestamp"] = toTimestamp(target, *o.After)
	}
	return fs.Choose[any](target, value.Construct{Module: "google.adk.sessions.base_session_service", Name: "GetSessionConfig", Keywords: config.toDict(target)}, config)
}

func newListRequest(o op) record {
	request := record{"app_name": o.Key.App}
	if !o.AllUsers {
		request["user_id"] = o.Key.User
	}
	for name, option := range map[string]any{"order": o.Order, "limit": o.Limit, "offset": o.Offset, "page": o.Page} {
		if option != "" && option != 0 {
			request[name] = option
		}
	}
	return request
}

var plainKeyPattern = regexp.MustCompile(`^app_u\d_s\d+$`)

// getVariableName returns the name of o's session object in the shim and in scripts.
func getVariableName(o op) string {
	name := fmt.Sprintf("%s_%s_%s", o.Key.App, o.Key.User, o.Key.ID)
	if !plainKeyPattern.MatchString(name) {
		name = fmt.Sprintf("session_%08x", crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", o.Key)))
	}
	if o.Object > 0 {
		name += fmt.Sprint("_copy", o.Object)
	}
	return name
}
