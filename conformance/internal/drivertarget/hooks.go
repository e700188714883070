package drivertarget

import (
	"context"
	"errors"

	"github.com/agentconform/agentconform/conformance/subject"
)

// BuildDriver returns a [subject.Driver] whose Open, Lock and Drop call the command's processes
// directly, with no call timeout and no cleanup. They work until the target is closed.
func (t *Target) BuildDriver(ctx context.Context) (subject.Driver, error) {
	primary, err := t.pool.Get(ctx)
	if err != nil {
		return subject.Driver{}, err
	}
	defer t.pool.Put(primary)
	d := subject.Driver{Traits: t.Traits, Limits: t.Limits, Open: primary.Client.Open, Lock: primary.Client.Lock, Drop: primary.Client.Drop}
	if !t.IsMultiProcess() || t.Traits.Has(subject.Exclusive|subject.Lockless) {
		return d, nil
	}
	// A second process holds locks, since the primary might not respond while it holds one.
	holder, err := t.pool.Get(ctx)
	if err != nil {
		return d, err
	}
	defer t.pool.Put(holder)
	d.Lock = func(ctx context.Context, location, conversation string) (func() error, error) {
		handle, err := holder.Client.Open(ctx, location)
		if err != nil {
			return nil, err
		}
		unlock, err := holder.Client.Lock(ctx, location, conversation)
		if err != nil {
			return nil, errors.Join(err, handle.Close())
		}
		return func() error { return errors.Join(unlock(), handle.Close()) }, nil
	}
	return d, nil
}
