package langgraph

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	fs "github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
)

type event = fs.Event[op]

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// model is the expected data at every address that a case has written to.
type model struct {
	profile
	records map[address]record
	// metadataKeys holds every key that a put has used. A store may add any other key.
	metadataKeys map[string]bool
	// referenceHolder names the store that has the variable of the last call with KeepsReference.
	referenceHolder string
	hasUnusualCall  bool
	// hasUnorderedID is set once a checkpoint ID is no UUID. The order of such IDs depends on the collation.
	hasUnorderedID bool
}

func newModel(p profile) *model {
	return &model{profile: p, records: map[address]record{}, metadataKeys: map[string]bool{}}
}

func (m *model) Clone() fs.Model[op] { return m.clone() }

func (m *model) clone() *model {
	clone := *m
	clone.records, clone.metadataKeys = maps.Clone(m.records), maps.Clone(m.metadataKeys)
	return &clone
}

// listAddresses returns the addresses for which isSelected is true, each namespace from its greatest ID down.
func (m *model) listAddresses(isSelected func(address, record) bool) (addresses []address) {
	for a, r := range m.records {
		if isSelected(a, r) {
			addresses = append(addresses, a)
		}
	}
	slices.SortFunc(addresses, func(a, b address) int {
		return cmp.Or(cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(b.ID, a.ID))
	})
	return addresses
}

// findLatestID returns the greatest ID of a certain checkpoint in the namespace of a, or "". If a has
// an ID, the result is at most that.
func (m *model) findLatestID(a address) (latest value.Text) {
	if m.records[a].hasCheckpoint() {
		return a.ID
	}
	for other, r := range m.records {
		if other.withID(a.ID) == a && r.hasCheckpoint() && (a.ID == "" || other.ID < a.ID) {
			latest = max(latest, other.ID)
		}
	}
	return latest
}

// hasData reports whether the thread may have a checkpoint or a write.
func (m *model) hasData(thread value.Text) bool {
	return len(m.listAddresses(func(a address, r record) bool {
		return a.Thread == thread && (r.checkpoint != nil || len(r.writes) > 0)
	})) > 0
}

func (m *model) Apply(e event) *fs.Mismatch {
	o := e.Op
	m.hasUnusualCall = m.hasUnusualCall || o.Unusual
	switch {
	case o.isRead():
		return m.checkRead(o, e.Outcome)
	case o.Kind == opRoundTrip:
		return fs.ExpectEqual(serializerValue, e.Outcome, nil, o.Values[sampleKey])
	case o.Kind == opMutateArgument || o.Kind == opMutateResult:
		return nil
	case o.OmitsThread || o.Kind == opPutWrites && o.Address.ID == "":
		return fs.ExpectError(threadRequired, e.Outcome)
	case e.Outcome.Error != nil:
		m.noteAddress(o)
		return m.checkError(o, e.Outcome)
	}
	if o.KeepsReference {
		m.referenceHolder = e.Client.GetStoreName("")
	}
	m.applyChange(e, sequential)
	if o.Kind == opPut {
		return expectAddress(putAddress, e.Outcome, nil, o.Address)
	}
	return nil
}

// noteAddress has the read-backs cover the address of a put, whether or not it succeeded.
func (m *model) noteAddress(o op) {
	if _, isKnown := m.records[o.Address]; o.Kind == opPut && !isKnown {
		m.records[o.Address] = record{}
	}
}

// checkError returns nil if the store may reject the change o, which must then have no effect.
func (m *model) checkError(o op, outcome fs.Outcome) *fs.Mismatch {
	isAbsent, exists := outcome.Error.HasType("NotImplementedError"), m.records[o.Address].checkpoint != nil
	var broken clause
	switch {
	case o.Kind == opPut && exists:
		if !m.hasDifferences {
			return nil
		}
		broken = secondPut
	case o.Kind == opPut || o.Kind == opPutWrites:
		if o.Unusual {
			return nil
		}
		broken = writeKey
		if o.Kind == opPut {
			broken = putAddress
		} else if !exists {
			broken = earlyWrites
		}
	case isAbsent && !o.RequiresMethod:
		return nil
	case o.Kind == opCopyThread:
		broken = copyAll
	case o.Kind == opDeleteThread && !m.hasData(o.Address.Thread):
		if !m.hasDifferences {
			return nil
		}
		broken = deleteUnknown
	default:
		broken = deleteAll
	}
	return fs.ExpectSuccess(broken, outcome)
}

// applyChange updates the records for a call that is no read.
func (m *model) applyChange(e event, c certainty) {
	o := e.Op
	r := m.records[o.Address]
	switch o.Kind {
	case opPut:
		r.isUncertain = c == unacknowledged && !r.hasCheckpoint()
		r.isParentRemoved = r.isParentRemoved && r.checkpoint != nil
		r.checkpoint = e.Call.Plan.(*checkpoint)
		m.hasUnorderedID = m.hasUnorderedID || !uuidPattern.MatchString(string(o.Address.ID))
		m.records[o.Address] = r
		for key := range r.checkpoint.metadata {
			m.metadataKeys[key] = true
		}
	case opPutWrites:
		r.writes = m.addWrites(r.writes, o, c)
		m.records[o.Address] = r
	case opCopyThread:
		for _, a := range m.listAddresses(func(a address, _ record) bool { return a.Thread == o.Address.Thread }) {
			copied := m.records[a]
			if copied.checkpoint == nil || c == unacknowledged {
				copied = copied.withUncertainty()
			}
			m.records[address{o.Names[0], a.Namespace, a.ID}] = copied
		}
	default:
		m.applyDelete(o, c)
	}
}

// applyDelete removes the records that o deletes, or makes them uncertain.
func (m *model) applyDelete(o op, c certainty) {
	isDeleted := map[address]bool{}
	for a, r := range m.records {
		switch o.Kind {
		case opDeleteThread:
			isDeleted[a] = a.Thread == o.Address.Thread
		case opPruneAll:
			isDeleted[a] = slices.Contains(o.Names, a.Thread)
		case opPruneToLatest:
			isDeleted[a] = slices.Contains(o.Names, a.Thread) && a.ID != m.findLatestID(a.withID(""))
		case opDeleteForRuns:
			isDeleted[a] = r.checkpoint != nil && slices.ContainsFunc(o.Names, func(run value.Text) bool { return value.Equal(r.checkpoint.metadata["run_id"], run) })
		}
	}
	for a, r := range m.records {
		switch {
		case !isDeleted[a]:
			r.isParentRemoved = r.isParentRemoved || r.checkpoint != nil && isDeleted[a.withID(r.checkpoint.parent)]
		case c == unacknowledged || o.Kind == opPruneToLatest && r.checkpoint == nil: // a prune may keep writes that await their checkpoint
			r = r.withUncertainty()
		default:
			r = record{deleted: cmp.Or(r.checkpoint, r.deleted)}
		}
		m.records[a] = r
	}
}

func (m *model) ApplyOverlapping(events []event) *fs.Mismatch {
	var reads, writes, deletes []event
	for _, e := range events {
		switch {
		case e.Op.isRead():
			reads = append(reads, e)
		case e.Op.Kind == opPut || e.Op.Kind == opPutWrites:
			writes = append(writes, e)
		case e.Op.Kind == opDeleteThread && !e.Outcome.Error.HasType("NotImplementedError"):
			deletes = append(deletes, e)
		}
	}
	during := m.clone()
	for _, e := range slices.Concat(writes, deletes) {
		during.applyChange(e, unacknowledged)
	}
	for _, e := range reads {
		if e.Outcome.IsAcknowledged() {
			if mismatch := during.checkRead(e.Op, e.Outcome); mismatch != nil {
				return mismatch
			}
		}
	}
	for _, e := range slices.Concat(deletes, writes) {
		c := overlapping
		mayBeDeleted := e.Op.Kind != opDeleteThread && slices.ContainsFunc(deletes, func(d event) bool { return d.Op.Address.Thread == e.Op.Address.Thread })
		if mayBeDeleted || !e.Outcome.IsAcknowledged() {
			c = unacknowledged
		}
		m.applyChange(e, c)
	}
	return nil
}

// maxReadsByID limits the checkpoints of one namespace that are read back by ID. The list covers the others.
const maxReadsByID = 4

func (m *model) ListReadBacks() (reads []op) {
	addresses := m.listAddresses(func(address, record) bool { return true })
	count := 0
	for i, a := range addresses {
		namespace := a.withID("")
		isOldest := i+1 == len(addresses) || addresses[i+1].withID("") != namespace
		if count++; count < maxReadsByID || isOldest {
			reads = append(reads, op{Kind: opGetTuple, Address: a, Unusual: m.hasUnusualCall})
		}
		if isOldest {
			count = 0
			reads = append(reads, op{Kind: opGetTuple, Address: namespace, Unusual: m.hasUnusualCall}, op{Kind: opList, Address: namespace, Unusual: m.hasUnusualCall})
		}
	}
	return reads
}

func (m *model) checkRead(o op, outcome fs.Outcome) *fs.Mismatch {
	switch {
	case outcome.Unseen:
		return nil
	case o.Kind == opList:
		return m.checkList(o, outcome)
	case o.Kind == opGetHistory:
		return m.checkHistory(o, outcome)
	}
	return m.checkGet(o, outcome)
}
