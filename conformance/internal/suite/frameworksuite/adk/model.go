package adk

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/shim"
	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

// step is an operation with its call and outcome. The executor calls that an event, which here is an entry of a session.
type step = fs.Event[op]

// model is the expected content of a service, and what is known of its callers' session objects.
type model struct {
	target *fs.Target
	// isStrict also enforces the clauses that are only advisory.
	isStrict bool
	sessions map[sessionKey]session // every key that a case has named
	state    stateTable
	objects  map[objectName]object
	// aliases maps the key of an operation to the one that the service returned for a generated or padded ID.
	aliases map[sessionKey]sessionKey
	// excluded maps the ID of an event that must not be stored to the reason.
	excluded map[string]clause
	// revision counts the writes.
	revision int
	// hasOverlapped is set after a race or a kill, and overlapTag describes the last one.
	hasOverlapped bool
	overlapTag    string
	// isAssumed is set once a call was applied with no outcome, so the service may lack its effect.
	isAssumed bool
	// hasUnknownSessions is set if a create that generates its ID may have taken effect without returning it.
	hasUnknownSessions bool
}

// noTime is earlier than every event.
const noTime = time.Duration(math.MinInt64)

// session is what is expected under one key.
type session struct {
	exists bool
	// isUncertain is set if a race or a kill may have created or deleted it, until a read shows which.
	isUncertain bool
	// isTorn is set if a create or a delete was cut short, so that a list may disagree with a read.
	isTorn     bool
	isUnusual  bool // the service may reject a read of it while it does not exist
	wasDeleted bool
	history    history
	// createdAt and updatedAt are the model's revisions at the create, and at the last create or append.
	createdAt, updatedAt int
	// listedTime is the update time that a list returned since updatedAt, or 0.
	listedTime float64
}

// objectName is a variable of one open store.
type objectName struct{ store, variable string }

// object is a session object that a caller holds.
type object struct {
	updatedAt  int           // of the session, when the object last agreed with it
	newestTime time.Duration // of the session's events at that revision
	appended   []eventSpec   // through this object
}

func newModel(target *fs.Target, isStrict bool) fs.Model[op] {
	return &model{
		target: target, isStrict: isStrict, sessions: map[sessionKey]session{}, state: stateTable{},
		objects: map[objectName]object{}, aliases: map[sessionKey]sessionKey{}, excluded: map[string]clause{},
	}
}

func (m *model) Clone() fs.Model[op] { return m.clone() }

func (m *model) clone() *model {
	c := *m
	c.sessions, c.state, c.objects = maps.Clone(m.sessions), maps.Clone(m.state), maps.Clone(m.objects)
	c.aliases, c.excluded = maps.Clone(m.aliases), maps.Clone(m.excluded)
	return &c
}

func (m *model) resolveKey(key sessionKey) sessionKey {
	if resolved, ok := m.aliases[key]; ok {
		return resolved
	}
	return key
}

func trimID(key sessionKey) sessionKey {
	key.ID = value.Text(strings.TrimSpace(string(key.ID)))
	return key
}

func getObjectName(client *fs.Client, o op) objectName {
	return objectName{client.GetStoreName(""), getVariableName(o)}
}

func (s session) newObject() object {
	return object{updatedAt: s.updatedAt, newestTime: s.history.getNewestTime()}
}

// isApplicable reports whether o exists in the target's language, and has a defined result in this state.
func (m *model) isApplicable(o op) bool {
	isPython := m.target.Language == shim.Python
	_, hasAlias := m.aliases[o.Key]
	switch o.Kind {
	case opCreate:
		return !o.GeneratesID || !hasAlias
	case opList:
		return (o.Page == 0 || o.Limit > 0) && (!isPython || o.Order == "" && o.Limit+o.Offset == 0)
	case opUserState:
		return m.target.Has("get_user_state")
	case opAppend, opAppendBatch:
		stored := m.sessions[m.resolveKey(o.Key)].history
		isUndefined := func(spec eventSpec) bool {
			return spec.Partial && !m.isStrict || stored.findEvent(spec.Number) >= 0 && (isPython || !m.isStrict) ||
				slices.ContainsFunc(spec.Groups, func(group string) bool { return !m.target.Has(group) })
		}
		if slices.ContainsFunc(o.Events, isUndefined) || o.Kind == opAppendBatch && !m.target.Has("append_events") {
			return false
		}
	}
	return hasAlias || trimID(o.Key) == o.Key
}

func (m *model) Plan(client *fs.Client, o op) (*fs.Call, error) {
	if !m.isApplicable(o) {
		return nil, nil
	}
	key := m.resolveKey(o.Key)
	call, s := newCall(m.target, o, key), m.sessions[key]
	held, isHeld := m.objects[getObjectName(client, o)]
	switch needsObject := o.isAppend() || o.Kind == opInspect; {
	case !needsObject, isHeld && (o.SkipsReload || s.exists && held.updatedAt == s.updatedAt):
		return &call, nil
	case o.Kind == opInspect || o.SkipsReload || !s.exists:
		return nil, nil
	}
	load := op{Kind: opGet, Key: o.Key, Object: o.Object, AssignsObject: true}
	outcome, err := client.Call(newCall(m.target, load, key))
	if err != nil {
		return nil, err
	}
	if !m.isAssumed {
		if mismatch := m.clone().Apply(step{Op: load, Client: client, Outcome: outcome}); mismatch != nil {
			return nil, mismatch
		}
	}
	if value.IsNothing(outcome.Value) {
		return nil, nil
	}
	call.Plan = s.newObject()
	return &call, nil
}

func (m *model) Apply(e step) *fs.Mismatch {
	m.isAssumed = m.isAssumed || e.Outcome.Unseen
	key := m.resolveKey(e.Op.Key)
	switch e.Op.Kind {
	case opCreate:
		return m.applyCreate(e, key)
	case opAppend, opAppendBatch:
		return m.applyAppend(e, key)
	case opDelete:
		return m.applyDelete(e, key)
	case opGet:
		return m.applyGet(e, key)
	case opList:
		return m.applyList(e)
	case opUserState:
		return m.checkUserState(e)
	default:
		return m.checkObject(e)
	}
}

// updateSession changes the session with that key, and registers the key for the read-backs.
func (m *model) updateSession(key sessionKey, update func(*session)) {
	s := m.sessions[key]
	update(&s)
	m.sessions[key] = s
}

// recordWrite advances the revision of the session with that key.
func (m *model) recordWrite(key sessionKey) {
	m.revision++
	m.updateSession(key, func(s *session) { s.updatedAt, s.listedTime = m.revision, 0 })
}

func (m *model) createSession(key sessionKey, isUnusual bool) {
	m.recordWrite(key)
	m.updateSession(key, func(s *session) { s.exists, s.createdAt, s.isUnusual = true, s.updatedAt, s.isUnusual || isUnusual })
}

func (m *model) deleteSession(key sessionKey) {
	for _, stored := range m.sessions[key].history {
		m.excluded[stored.getID(m.target)] = deletesSession
	}
	delete(m.state, getScope(key, ""))
	m.recordWrite(key)
	m.updateSession(key, func(s *session) { s.exists, s.isUncertain, s.wasDeleted, s.history = false, false, true, nil })
}

// expectErrorType returns a mismatch unless the call raised an error of the class with that name.
func expectErrorType(broken clause, o fs.Outcome, name string) *fs.Mismatch {
	if o.Error == nil {
		return fs.ExpectError(broken, o)
	}
	if o.Error.HasType(name) {
		return nil
	}
	mismatch := describeMismatch(broken, o, name)
	mismatch.Got, mismatch.Exception = o.Error.Error(), o.Error
	return mismatch
}

// describeMismatch returns a mismatch of the result at path, for an expectation that only text can state.
func describeMismatch(broken clause, o fs.Outcome, expectation string, path ...any) *fs.Mismatch {
	return &fs.Mismatch{Clause: broken, Got: value.Get(o.Value, path...), Note: expectation,
		Expectation: script.Expectation{Selections: []script.Selection{{CallID: o.ID, Path: path}}}}
}

// adoptID returns the key of the session that an acknowledged create returned, and records it as an alias if the service chose it.
func (m *model) adoptID(e step, key sessionKey) (sessionKey, *fs.Mismatch) {
	id, _ := value.Get(e.Outcome.Value, "id").(string)
	adopted := sessionKey{key.App, key.User, value.Text(id)}
	switch {
	case e.Op.GeneratesID:
		if id == "" || m.sessions[adopted].exists {
			return key, describeMismatch(createsSession, e.Outcome, "an ID that no other session of the user has", "id")
		}
	case trimID(key) != key:
		if mismatch := fs.ExpectOneOf(paddedID, e.Outcome, value.Path{"id"}, key.ID, trimID(key).ID); mismatch != nil {
			return key, mismatch
		}
	default:
		return key, nil
	}
	m.aliases[e.Op.Key], m.aliases[adopted] = adopted, adopted
	return adopted, nil
}

func (m *model) applyCreate(e step, key sessionKey) (mismatch *fs.Mismatch) {
	if e.Outcome.IsAcknowledged() {
		if key, mismatch = m.adoptID(e, key); mismatch != nil {
			return mismatch
		}
	}
	switch {
	case e.Outcome.Error != nil && e.Op.Unusual:
		m.updateSession(key, func(s *session) { s.isUnusual = true })
		return nil
	case m.sessions[key].exists:
		return expectErrorType(uniqueKey, e.Outcome, "AlreadyExistsError")
	case e.Outcome.Error != nil:
		return fs.ExpectSuccess(createsSession, e.Outcome)
	}
	m.createSession(key, e.Op.Unusual)
	m.state.applyDelta(key, e.Op.State)
	m.objects[getObjectName(e.Client, e.Op)] = m.sessions[key].newObject()
	if e.Outcome.Unseen {
		return nil
	}
	expected := m.state.merge(key)
	for stateKey, v := range e.Op.State {
		if strings.HasPrefix(stateKey, tempPrefix) { // the caller's object may keep it, as after an append
			expected[stateKey] = value.List{absent, v}
		}
	}
	return cmp.Or(m.checkKey(createsSession, e.Outcome, key), expected.check(m.chooseClause(stateScopes), e.Outcome, "state"),
		fs.ExpectEqual(createsSession, e.Outcome, value.Path{"events"}, value.List{}))
}

func (m *model) applyDelete(e step, key sessionKey) *fs.Mismatch {
	m.updateSession(key, func(s *session) { s.isUnusual = s.isUnusual || e.Op.Unusual })
	if e.Outcome.Error != nil && e.Op.Unusual {
		return nil
	}
	m.deleteSession(key)
	return fs.ExpectSuccess(deletesSession, e.Outcome)
}

// chooseClause returns the clause to blame for missing data.
func (m *model) chooseClause(sequential clause) clause {
	if m.hasOverlapped {
		return keepsWrites
	}
	return sequential
}

func (m *model) checkKey(broken clause, o fs.Outcome, key sessionKey) *fs.Mismatch {
	return record{"id": key.ID, "app_name": key.App, "user_id": key.User}.check(m.target, broken, o)
}

func (m *model) applyGet(e step, key sessionKey) *fs.Mismatch {
	s, o := m.sessions[key], e.Outcome
	if s.isUncertain && o.IsAcknowledged() {
		if s.isUncertain = false; value.IsNothing(o.Value) {
			m.deleteSession(key)
			s = m.sessions[key]
		}
	}
	if e.Op.AssignsObject {
		if delete(m.objects, getObjectName(e.Client, e.Op)); s.exists {
			m.objects[getObjectName(e.Client, e.Op)] = s.newObject()
		}
	}
	switch {
	case o.Unseen, o.Error != nil && e.Op.Unusual && !s.exists:
		return nil
	case !s.exists && s.wasDeleted:
		return fs.ExpectEqual(deletesSession, o, nil, nil)
	case !s.exists:
		return fs.ExpectEqual(readsSession, o, nil, nil)
	}
	if mismatch := m.checkKey(m.chooseClause(readsSession), o, key); mismatch != nil {
		return mismatch
	}
	mismatch := cmp.Or(m.checkEvents(&s.history, e), m.state.merge(key).check(m.chooseClause(stateScopes), o, "state"))
	if mismatch != nil {
		mismatch.Tag = m.overlapTag
	}
	m.state.observe(key, value.Get(o.Value, "state"))
	m.sessions[key] = s
	return mismatch
}

func (m *model) checkUserState(e step) *fs.Mismatch {
	expected := candidates{}
	for stateKey, values := range m.state[getScope(e.Op.Key, userPrefix)] {
		expected[strings.TrimPrefix(stateKey, userPrefix)] = values
	}
	if e.Outcome.Error.HasType("NotImplementedError") || e.Outcome.Error != nil && e.Op.Unusual && len(expected) == 0 {
		return nil
	}
	return expected.check(readsUserState, e.Outcome)
}

// maxSessionReadBacks limits the sessions that are read one by one. The lists cover the others.
const maxSessionReadBacks = 64

func (m *model) ListReadBacks() []op {
	var gets, lists []op
	keys := slices.SortedFunc(maps.Keys(m.sessions), compareKeys)
	isUnusual := slices.ContainsFunc(keys, func(key sessionKey) bool { return m.sessions[key].isUnusual })
	for i, key := range keys {
		if s := m.sessions[key]; i < maxSessionReadBacks || len(s.history) > 0 || s.isUncertain {
			gets = append(gets, op{Kind: opGet, Key: key, Unusual: s.isUnusual})
		}
		isNewApp := i == 0 || keys[i-1].App != key.App
		if isNewApp {
			lists = append(lists, op{Kind: opList, Key: sessionKey{App: key.App}, AllUsers: true, IsReadBack: true, Unusual: isUnusual})
		}
		if user := (sessionKey{App: key.App, User: key.User}); isNewApp || keys[i-1].User != key.User {
			lists = append(lists, op{Kind: opList, Key: user, IsReadBack: true, Unusual: isUnusual}, op{Kind: opUserState, Key: user, Unusual: isUnusual})
		}
	}
	return slices.Concat(gets, lists)
}
