package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/agentconform/agentconform/driver"
)

// ItemKind says what an item of the history is.
type ItemKind string

// A run's input enters the history when it first starts, and its answer when it ends.
const (
	Input       ItemKind = "input"
	Answer      ItemKind = "answer"
	SummaryItem ItemKind = "summary"
)

// Item is one item of a conversation's history. Positions increase, with gaps.
type Item struct {
	Position   int64    `json:"-"`
	Kind       ItemKind `json:"kind"`
	Run        string   `json:"run,omitempty"` // the run ID; empty for a summary
	Data       []byte   `json:"data,omitempty"`
	Attachment []byte   `json:"attachment,omitempty"`
}

// History returns up to limit items of a conversation's history, at positions above after.
// Only an empty page means the end.
func (s *Store) History(ctx context.Context, conversation string, after int64, limit int) ([]Item, error) {
	page, err := s.readLog(ctx, conversation, historyLog, after, limit)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(page))
	for i, entry := range page {
		if items[i], err = decodeRecord[Item](entry.Data, "a history item"); err != nil {
			return nil, fmt.Errorf("position %d: %w", entry.Position, err)
		}
		items[i].Position = entry.Position
	}
	return items, nil
}

// Summary replaces the items of a history from position From to To, inclusive.
type Summary struct {
	Conversation string
	From, To     int64
	AsOf         int64 // a version from [Store.Queue], taken before the items were read
	Data         []byte
}

type positionRange struct{ From, To int64 }

// Compact replaces a range of the history with its summary, at position To. It returns
// [ErrHistoryChanged] if the range has changed since version AsOf or does not end at an
// item, and [ErrPinned] if an active run that has started depends on the range.
func (s *Store) Compact(ctx context.Context, summary Summary) error {
	if summary.From < 1 || summary.From > summary.To || summary.To > driver.MaxPosition || summary.AsOf < 0 || summary.AsOf > driver.MaxPosition {
		return fmt.Errorf("%w: Summary has From %d, To %d and AsOf %d, must have 1 <= From <= To and 0 <= AsOf, up to driver.MaxPosition", driver.ErrInvalid, summary.From, summary.To, summary.AsOf)
	}
	return s.update(ctx, summary.Conversation, nil, func(queue Queue) (*writePlan, error) {
		// A purge also changes the range. Checking for it last finds one that overlaps
		// these reads, and its error takes precedence.
		rangeErr := s.checkRangeUnchanged(ctx, summary)
		if err := cmp.Or(s.checkNotPurgedSince(ctx, summary.Conversation, summary.AsOf), rangeErr); err != nil {
			return nil, err
		}
		if summary.AsOf > queue.Version {
			return nil, ErrHistoryChanged
		}
		return queue.compact(summary)
	})
}

// checkRangeUnchanged returns [ErrHistoryChanged] if the summary's range was modified after
// version AsOf. An item's position is the version that wrote it, so only a compaction can
// modify positions up to AsOf. It therefore reads the compaction log, not the range.
func (s *Store) checkRangeUnchanged(ctx context.Context, summary Summary) error {
	last, err := s.readEntryData(ctx, summary.Conversation, historyLog, summary.To)
	if err != nil {
		return err
	}
	if last == nil || summary.To > summary.AsOf {
		return ErrHistoryChanged
	}
	for after := summary.AsOf; ; {
		page, err := s.readLog(ctx, summary.Conversation, compactionsLog, after, driver.MaxPage)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, entry := range page {
			other, err := decodeRecord[positionRange](entry.Data, "a compaction")
			if err != nil {
				return err
			}
			if other.From <= summary.To && summary.From <= other.To {
				return ErrHistoryChanged
			}
			after = entry.Position
		}
	}
}
