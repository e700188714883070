package driver_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/agentconform/agentconform/driver"
)

func TestValidate(t *testing.T) {
	full := make([]byte, driver.MaxData)
	for name, c := range map[string]struct {
		change driver.Change
		want   error
	}{
		"empty":                {},
		"one name, four kinds": {change: driver.Change{Trims: []driver.Trim{{Log: "a", From: 1, To: 1}}, Entries: []driver.Entry{{Log: "a", Position: driver.MaxPosition, Data: full}}, Runs: []driver.Run{{ID: "a"}}, Admissions: []driver.Admission{{Key: "a"}}}},
		"long name":            {driver.Change{Runs: []driver.Run{{ID: strings.Repeat("a", 256)}}}, driver.ErrInvalid},
		"NUL":                  {driver.Change{Admissions: []driver.Admission{{Key: "a\x00"}}}, driver.ErrInvalid},
		"not UTF-8":            {driver.Change{Entries: []driver.Entry{{Log: "\xff", Position: 1}}}, driver.ErrInvalid},
		"position 0":           {driver.Change{Entries: []driver.Entry{{Log: "a"}}}, driver.ErrInvalid},
		"From above To":        {driver.Change{Trims: []driver.Trim{{Log: "a", From: 2, To: 1}}}, driver.ErrInvalid},
		"negative version":     {driver.Change{Expected: -1}, driver.ErrInvalid},
		"put twice":            {driver.Change{Runs: []driver.Run{{ID: "a"}, {ID: "a"}}}, driver.ErrInvalid},
		"large record":         {driver.Change{Runs: []driver.Run{{ID: "a", Data: make([]byte, driver.MaxData+1)}}}, driver.ErrTooLarge},
		"large change":         {driver.Change{Entries: []driver.Entry{{Log: "a", Position: 1, Data: full}, {Log: "a", Position: 2, Data: full}, {Log: "a", Position: 3, Data: full}, {Log: "a", Position: 4, Data: full}, {Log: "a", Position: 5, Data: full[:1]}}}, driver.ErrTooLarge},
		"many items":           {driver.Change{Trims: make([]driver.Trim, driver.MaxItems+1)}, driver.ErrTooLarge},
	} {
		c.change.Conversation = "c"
		assert.ErrorIs(t, c.change.Validate(), c.want, name)
	}
}
