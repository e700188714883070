// Package raftconf_test fuzzes the membership state machine of etcd's raft library.
package raftconf_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.etcd.io/raft/v3/confchange"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/agentconform/agentconform/fuzz"
)

type cluster = tracker.ProgressTracker

type change struct {
	Kind      string // simple, enter or leave
	AutoLeave bool
	Members   string // as raftpb.ConfChangesFromString reads them
}

func newChanger(c cluster) confchange.Changer { return confchange.Changer{Tracker: c, LastIndex: 10} }

func newCluster() cluster { return tracker.MakeProgressTracker(8, 0) }

// applyChange is the reducer. It returns c unchanged if the library rejects the change.
func applyChange(c cluster, m change) cluster {
	members, err := raftpb.ConfChangesFromString(m.Members)
	if err != nil {
		panic(err)
	}
	next := c
	switch m.Kind {
	case "simple":
		next.Config, next.Progress, err = newChanger(c).Simple(members...)
	case "enter":
		next.Config, next.Progress, err = newChanger(c).EnterJoint(m.AutoLeave, members...)
	default:
		next.Config, next.Progress, err = newChanger(c).LeaveJoint()
	}
	if err != nil {
		return c
	}
	return next
}

// marshal stores a cluster as in a raft snapshot: as a ConfState, from which Restore rebuilds it.
func marshal(value any) ([]byte, error) {
	if c, ok := value.(*cluster); ok {
		return proto.Marshal(c.ConfState())
	}
	return json.Marshal(value)
}

func unmarshal(data []byte, value any) (err error) {
	c, ok := value.(*cluster)
	if !ok {
		return json.Unmarshal(data, value)
	}
	var stored raftpb.ConfState
	if err := proto.Unmarshal(data, &stored); err != nil {
		return err
	}
	*c = newCluster()
	c.Config, c.Progress, err = confchange.Restore(newChanger(*c), &stored)
	return err
}

func TestMembership(t *testing.T) {
	spec := fuzz.Plain(applyChange, rapid.Custom(func(t *rapid.T) change {
		return change{
			Kind:      rapid.SampledFrom([]string{"simple", "enter", "leave"}).Draw(t, "kind"),
			AutoLeave: rapid.Bool().Draw(t, "autoLeave"),
			Members:   rapid.StringMatching(`[vlru][0-5]( [vlru][0-5]){0,3}`).Draw(t, "members"),
		}
	}))
	spec.Initial, spec.Marshal, spec.Unmarshal = newCluster, marshal, unmarshal
	spec.Equal = []cmp.Option{cmpopts.EquateEmpty()}
	spec.States = map[string]func(cluster) bool{
		"joint":         func(c cluster) bool { return len(c.Voters[1]) > 0 },
		"being demoted": func(c cluster) bool { return len(c.LearnersNext) > 0 },
	}
	spec.Invariant = func(c cluster) error {
		for id := range c.Voters.IDs() {
			if _, isLearner := c.Learners[id]; isLearner || c.Progress[id] == nil {
				return fmt.Errorf("voter %d is a learner too, or is not tracked", id)
			}
		}
		return nil
	}
	fuzz.Reducer(t, spec)
}
