// Package frameworksuite checks a store that implements a framework's own interface, in Python or
// JavaScript. It holds what every interface shares: the target, the executor of sequential cases,
// races and kills, and the common rules. Each subpackage named for an interface adds an operation
// type, a [Model] and generators.
package frameworksuite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentconform/agentconform/conformance/internal/engine"
	"github.com/agentconform/agentconform/conformance/internal/harness"
	"github.com/agentconform/agentconform/conformance/internal/process"
	"github.com/agentconform/agentconform/conformance/internal/shim"
	"github.com/agentconform/agentconform/conformance/subject"
	"github.com/agentconform/agentconform/internal/jsonrpc"
)

// Interface describes one framework's store interface.
type Interface struct {
	Name string // the value of --interface, and the prefix of its rule IDs
	Type string // what the framework calls such a store, for messages
	// RequiredMethods lists, for each language, groups of methods of which a store must have one each.
	RequiredMethods map[shim.Language][][]string
	// HasStoreKey is set if createStore takes [Call.StoreKey] as a second argument.
	HasStoreKey bool
	// Probe is called once on a new location. It returns the features, such as those of the installed
	// framework version, that [Target.Has] then reports, and one cheap read, whose latency is measured.
	Probe  func(*Client) (features []string, read Call, err error)
	Checks func() []engine.Check[*Target]
}

// Target is one module for the length of a run. It is safe for concurrent use.
type Target struct {
	Language shim.Language
	Traits   subject.Traits
	Latency  time.Duration // of a small read, less maxComputeTime

	iface         Interface
	module        subject.Module
	harness       *harness.Harness
	shimDirectory string
	pool          *process.Pool[*connection]
	features      []string
	// maxOpens is how many stores a process opens before it is replaced, or 0 for no limit.
	maxOpens int64
	canClose bool
	hasDrop  bool
}

// connection is the JSON-RPC connection to one shim process.
type connection struct {
	*jsonrpc.Conn
	openCount atomic.Int64
}

// A JavaScript store without closeStore keeps its connections to a server until its process ends.
const maxUnclosedStores = 8

// Validate returns an error if module cannot be started.
func Validate(module subject.Module) error {
	if _, err := shim.DetectLanguage(module.Path); err != nil {
		return err
	}
	if info, err := os.Stat(module.Path); err != nil || info.IsDir() {
		return fmt.Errorf("the module %q is not a file", module.Path)
	}
	return nil
}

// Open returns the target for module, once it has created a store of the right type. The caller
// closes the target, and then h.
func Open(ctx context.Context, h *harness.Harness, iface Interface, module subject.Module) (*Target, error) {
	t := &Target{iface: iface, module: module, harness: h, shimDirectory: h.GetScratchPath("shim")}
	t.pool = process.NewPool(t.startChild)
	var languageErr, pathErr error
	t.Language, languageErr = shim.DetectLanguage(module.Path)
	t.module.Path, pathErr = filepath.Abs(module.Path)
	err := cmp.Or(languageErr, pathErr, shim.Install(t.shimDirectory))
	if err == nil {
		err = t.probe(ctx)
	}
	if violation, ok := errors.AsType[*harness.Violation](err); ok { // the subject hung or exited
		err = errors.New(strings.TrimSpace(violation.Got + "\n" + violation.Log))
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close stops the target's processes.
func (t *Target) Close() { t.pool.Close() }

// Has reports whether the store has a member of that name, or [Interface.Probe] found that feature.
func (t *Target) Has(feature string) bool { return slices.Contains(t.features, feature) }

// Choose returns python or javaScript, whichever is for the target's language.
func Choose[T any](t *Target, python, javaScript T) T {
	return shim.Choose(t.Language, python, javaScript)
}

// isMultiProcess reports whether several processes can use one location at the same time.
func (t *Target) isMultiProcess() bool { return !t.Traits.Has(subject.Volatile | subject.Exclusive) }

// startChild starts a shim process. The first also declares the module's traits.
func (t *Target) startChild(ctx context.Context, number int) (peer process.Peer[*connection], err error) {
	if peer.Process, err = shim.Start(t.shimDirectory, t.Language, t.module.Interpreter, t.module.Path, t.harness.GetCallTimeout()); err != nil {
		return peer, err
	}
	options := jsonrpc.Options{Trace: t.harness.NewTracer(number)}
	peer.Client = &connection{Conn: jsonrpc.NewConn(context.Background(), peer.Process.Output, peer.Process.Input, options)}
	var hello helloResponse
	if err = harness.Handshake(ctx, t.harness, peer, func(ctx context.Context) error { return peer.Client.Call(ctx, "hello", struct{}{}, &hello) }); err != nil {
		return peer, fmt.Errorf("the module does not load: %w", err)
	}
	if failure := cmp.Or(hello.LoadError, hello.Error); failure != nil {
		err = errors.New("the module does not load:\n" + failure.Traceback)
	} else if number == 1 {
		err = t.recordExports(hello)
	}
	if err != nil {
		peer.Process.Kill()
	}
	return peer, err
}

// helloResponse describes the module that a shim has loaded.
type helloResponse struct {
	Traits, Hooks    []string
	LoadError, Error *Error
}

// recordExports validates the module's traits and hooks, and records them in t.
func (t *Target) recordExports(hello helloResponse) (err error) {
	if name := Choose(t, "create_store", "createStore"); !slices.Contains(hello.Hooks, name) {
		return fmt.Errorf("the module exports no function %s(location)", name)
	}
	t.hasDrop = slices.Contains(hello.Hooks, Choose(t, "drop_store", "dropStore"))
	t.canClose = t.Language == shim.Python || slices.Contains(hello.Hooks, "closeStore")
	if t.Traits, err = subject.ParseTraits(hello.Traits); err != nil || t.Traits&^(subject.Volatile|subject.Exclusive) != 0 {
		return fmt.Errorf(`traits is %q, want only "volatile" and "exclusive"`, hello.Traits)
	}
	return nil
}

// probe opens a first store, checks its type, and records its features and latency.
func (t *Target) probe(ctx context.Context) error {
	peer, err := t.pool.Get(ctx)
	if err != nil {
		return err
	}
	t.pool.Put(peer)
	return t.harness.RunCase(ctx, harness.CaseOptions{}, func(ctx context.Context, run *harness.CaseRun) error {
		s := newSession(ctx, run, t, false)
		client := s.getClient(0)
		opened, err := client.openStore(probeStoreKey)
		if err != nil {
			return err
		}
		for _, methods := range t.iface.RequiredMethods[t.Language] {
			if !slices.ContainsFunc(methods, func(method string) bool { return slices.Contains(opened.members, method) }) {
				return fmt.Errorf("%s returned %s, which is no %s: it has no method %s",
					Choose(t, "create_store", "createStore"), opened.typeName, t.iface.Type, strings.Join(methods, " or "))
			}
		}
		features, read, err := t.iface.Probe(client)
		if err != nil {
			return err
		}
		t.features, read.StoreKey = slices.Concat(opened.members, features), probeStoreKey
		t.Latency = max(0, harness.MeasureLatency(func(int) error {
			_, err := client.Call(read)
			return err
		})-maxComputeTime)
		if files, _ := os.ReadDir(s.location); len(files) == 0 && !t.canClose && !t.Traits.Has(subject.Volatile) {
			t.maxOpens = maxUnclosedStores
		}
		return nil
	})
}

// maxComputeTime is the processor time that a small read can take in an interpreter with an ORM. Only
// latency beyond it counts as waiting, since each further concurrent case costs the start of a process.
const maxComputeTime = 10 * time.Millisecond

// probeStoreKey is the store key of a call that sets none.
const probeStoreKey = "session"

// IsDurable reports whether the store's data outlives its process.
func (t *Target) IsDurable() bool { return !t.Traits.Has(subject.Volatile) }
