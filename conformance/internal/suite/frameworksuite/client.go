package frameworksuite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/script"
	"github.com/agentconform/agentconform/conformance/internal/suite/frameworksuite/value"
	"github.com/agentconform/agentconform/conformance/subject"
)

// openedStore is one object that createStore returned.
type openedStore struct {
	peer     process.Peer[*connection]
	handle   int
	name     string // in traces and scripts
	typeName string
	members  []string
}

// Client is one user of a location. It has a store for each store key, opened at first use.
type Client struct {
	Target *Target

	session *session
	process int
	stores  map[string]*openedStore
	log     *[]script.Statement
}

// GetStoreName identifies the open store for storeKey, or is "" if there is none. A store that is
// reopened gets a new name and has no variables, so a model keys what it knows of them by this name.
func (c *Client) GetStoreName(storeKey string) string {
	if store := c.stores[c.normalizeKey(storeKey)]; store != nil {
		return store.name
	}
	return ""
}

func (c *Client) normalizeKey(storeKey string) string {
	if !c.Target.iface.HasStoreKey {
		return ""
	}
	return cmp.Or(storeKey, probeStoreKey)
}

// openError is the error of a createStore call.
type openError struct{ cause *Error }

func (e openError) Error() string { return "creating the store failed:\n" + e.cause.Traceback }

// openStore returns the store for storeKey. If the module is exclusive, it first closes any other.
func (c *Client) openStore(storeKey string) (*openedStore, error) {
	storeKey = c.normalizeKey(storeKey)
	if store := c.stores[storeKey]; store != nil {
		return store, nil
	}
	s := c.session
	if c.isExclusive() {
		if err := c.closeStores(); err != nil {
			return nil, err
		}
	}
	peer, err := s.getPeer(c.process)
	if err != nil {
		return nil, err
	}
	if limit := c.Target.maxOpens; peer.Client.openCount.Add(1) >= limit && limit > 0 {
		peer.Process.Retire()
	}
	statement := script.Statement{Kind: script.Open, Process: c.process}
	if c.Target.iface.HasStoreKey {
		statement.Args = value.List{storeKey}
	}
	opened, err := s.request(s.ctx, peer, "open", "creating the store", map[string]any{"args": append(value.List{s.location}, statement.Args...)}, 0)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.storeCount++
	statement.Store = fmt.Sprint("store", s.storeCount)
	if opened.Error != nil {
		statement.Error = opened.Error.Error()
		*c.log = append(*c.log, statement)
		return nil, openError{opened.Error}
	}
	*c.log = append(*c.log, statement)
	store := &openedStore{peer: peer, handle: opened.Handle, name: statement.Store, typeName: opened.Type, members: opened.Members}
	c.stores[storeKey], s.stores = store, append(s.stores, store)
	return store, nil
}

// isExclusive reports whether only one store may be open at a time.
func (c *Client) isExclusive() bool {
	return c.Target.Traits.Has(subject.Exclusive) && !c.Target.Traits.Has(subject.Volatile)
}

// closeStores closes the client's stores. An error from the module's hook breaks no rule.
func (c *Client) closeStores() error {
	s := c.session
	for _, key := range slices.Sorted(maps.Keys(c.stores)) {
		store := c.stores[key]
		delete(c.stores, key)
		s.stores = slices.DeleteFunc(s.stores, func(other *openedStore) bool { return other == store })
		*c.log = append(*c.log, script.Statement{Kind: script.Close, Store: store.name, Process: c.process})
		if _, err := s.request(s.ctx, store.peer, "close", "closing the store", map[string]any{"handle": store.handle}, 0); err != nil {
			return err
		}
	}
	return nil
}

// Call makes an auxiliary call, such as get_next_version. An exception is in the outcome; an error
// means that the case cannot go on.
func (c *Client) Call(call Call) (Outcome, error) {
	outcome, statement, err := c.send(call, true)
	statement.IsAuxiliary = err == nil
	if statement.ID > 0 {
		*c.log = append(*c.log, statement)
	}
	return outcome, err
}

// send makes a call, and returns the statement for the log. It may be called concurrently if the store is open.
func (c *Client) send(call Call, preferSync bool) (Outcome, script.Statement, error) {
	s := c.session
	store, err := c.openStore(call.StoreKey)
	if err != nil {
		return Outcome{}, script.Statement{}, err
	}
	methods := []string{call.Method}
	if call.AsyncMethod != "" && c.Target.Language == shim.Python {
		methods = append(methods, call.AsyncMethod)
		if !preferSync {
			slices.Reverse(methods)
		}
	}
	if call.Receiver == nil {
		call.Receiver = value.Store{}
	}
	outcome := Outcome{ID: int(s.callCount.Add(1)), Unseen: true}
	statement := script.Statement{
		Kind: script.Call, Store: store.name, Process: c.process, ID: outcome.ID,
		Receiver: call.Receiver, Method: methods[0], Args: call.Args, Keywords: call.Keywords, Assign: call.Assign,
	}
	byteCount, err := c.loadModules(store.peer, value.List{call.Receiver, call.Args, call.Keywords})
	if err != nil {
		return outcome, statement, err
	}
	s.run.Counters.Operations.Add(1)
	outcome.Start = time.Now()
	result, err := s.request(harness.WithExtraTimeout(s.ctx, call.ExtraTimeout), store.peer, "call", methods[0], map[string]any{
		"handle": store.handle, "receiver": value.Any{Value: call.Receiver}, "methods": methods,
		"args": call.Args, "keywords": call.Keywords, "assign": call.Assign,
	}, byteCount)
	outcome.End = time.Now()
	if err != nil {
		if earlier, ok := s.resolvedMethods.Load(methods[0]); ok {
			statement.Method, statement.Style = earlier.(response).Method, earlier.(response).Style
		}
		return outcome, statement, err
	}
	s.resolvedMethods.Store(methods[0], response{Method: result.Method, Style: result.Style})
	if result.Absent {
		result.Error = &Error{Types: []string{"NotImplementedError"}, Message: "the store does not implement " + call.Method}
	}
	outcome.Unseen, outcome.Value, outcome.Error = false, result.Value.Value, result.Error
	statement.Method, statement.Style, statement.Result = cmp.Or(result.Method, methods[0]), result.Style, outcome.Value
	if result.Error != nil {
		statement.Error = result.Error.Error()
	}
	return outcome, statement, nil
}

// loadModules has a JavaScript shim import the modules that expression names. It also returns
// the size of the large strings in expression.
func (c *Client) loadModules(peer process.Peer[*connection], expression any) (byteCount int, err error) {
	names := map[bool][]string{false: {}, true: {}} // by whether they are helpers
	value.Walk(expression, func(v any) {
		switch v := v.(type) {
		case value.Repeat:
			byteCount += len(v.Text) * v.Count
		case value.Module:
			names[false] = append(names[false], string(v))
		case value.Helpers:
			names[true] = append(names[true], string(v))
		}
	})
	if c.Target.Language == shim.Python || len(names[false])+len(names[true]) == 0 {
		return byteCount, nil
	}
	// If an import fails, the call that needs it reports an absent method or an error.
	_, err = c.session.request(c.session.ctx, peer, "load", "importing a package", map[string]any{"packages": names[false], "helpers": names[true]}, 0)
	return byteCount, err
}
