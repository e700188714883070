package adk

import "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"

type clause = frameworksuite.Clause

var (
	createsSession = clause{ID: "A1", Text: "Creating returns an empty session with the given ID, or with a new one if none is given.", Source: "BaseSessionService, creating a session"}
	uniqueKey      = clause{ID: "A2", Text: "Creating a session that exists fails with AlreadyExistsError, and changes nothing.", Source: "every official service; getOrCreateSession relies on it"}
	paddedID       = clause{ID: "A3", Text: "Whitespace around a session ID is kept or trimmed.", Source: "the official services do one or the other"}
	readsSession   = clause{ID: "A4", Text: "A read returns the session with that app, user and ID, or nothing if there is none.", Source: "BaseSessionService, getting a session"}
	stateScopes    = clause{ID: "A5", Text: "A read merges the newest app:, user: and session keys, and has no temp: keys.", Source: "the ADK guide, \"State\""}
	replacesValue  = clause{ID: "A6", Text: "A state key has exactly the value that was last written to it, null included.", Source: "BaseSessionService applies a delta in this way"}
	updatesObject  = clause{ID: "A7", Text: "An append adds the event and its whole delta to the caller's session object.", Source: "BaseSessionService; the runner keeps one object for an invocation"}
	trimsTempKeys  = clause{ID: "A7", Text: "A stored event has its state delta, without the temp: keys.", Source: "BaseSessionService, trimming a delta"}
	skipsPartial   = clause{ID: "A8", Text: "A partial event is not stored.", Source: "BaseSessionService and every official service"}
	keepsWrites    = clause{ID: "A9", Text: "Under races and kills, every acknowledged session, event and state key is kept.", Source: "the ADK guide, \"State\"; otherwise data is lost"}
	storesEvent    = clause{ID: "A10", Text: "An append stores the event once, and returns it.", Source: "BaseSessionService, appending an event"}
	eventOrder     = clause{ID: "A10", Text: "Events come back in the order of their appends or of their timestamps.", Source: "Session.events"}
	tieOrder       = clause{ID: "A10", Text: "Events with equal timestamps come back in the order of their appends.", Source: "the official memory and SQLite services"}
	replacesEvent  = clause{ID: "A11", Text: "An event ID that is sent again replaces the stored event.", Source: "every official JavaScript service"}
	recentEvents   = clause{ID: "A12", Text: "A read of N recent events returns the newest N, oldest first.", Source: "GetSessionConfig"}
	eventsAfter    = clause{ID: "A13", Text: "A read after a timestamp returns the events from that time on.", Source: "GetSessionConfig"}
	rejectsStale   = clause{ID: "A14", Text: "A persistent service rejects an outdated session object with StaleSessionError, and stores nothing.", Source: "append_event and DatabaseSessionServiceOptions; the Python runner relies on it"}
	listsSessions  = clause{ID: "A16", Text: "A list has each session of the user, or of the app if no user is given, without events.", Source: "BaseSessionService, listing sessions"}
	listOrder      = clause{ID: "A17", Text: "An ordered list is sorted by the time of the last create or append.", Source: "list_sessions; ListSessionsRequest"}
	listPages      = clause{ID: "A17", Text: "Pages count from 1 and override the offset, and the totals cover every page.", Source: "ListSessionsRequest and ListSessionsResponse"}
	deletesSession = clause{ID: "A18", Text: "Deleting removes a session with its events and its own state, and accepts an unknown key.", Source: "BaseSessionService, deleting a session; every official service"}
	sameEvent      = clause{ID: "A19", Text: "An event comes back unchanged.", Source: "the runner builds the model's context from stored events"}
	rejectsWhole   = clause{ID: "A19", Text: "A call that rejects its input stores nothing.", Source: "otherwise a retry duplicates data"}
	readsUserState = clause{ID: "A20", Text: "get_user_state returns the user's keys without their prefix.", Source: "BaseSessionService.get_user_state"}
	atomicBatch    = clause{ID: "A21", Text: "A service that overrides append_events stores all of the events or none.", Source: "BaseSessionService.append_events"}
)
