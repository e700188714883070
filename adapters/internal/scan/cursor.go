// Package scan encodes the cursor of Recoverable for drivers that list active runs in
// order of conversation and run ID.
package scan

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/agentconform/agentconform/driver"
)

// EncodeCursor returns the cursor of a page whose last run is last: the conversation and
// the run ID in hexadecimal, separated by a dot.
func EncodeCursor(last driver.RunRef) string { return fmt.Sprintf("%x.%x", last.Conversation, last.ID) }

// DecodeCursor returns the exclusive lower bound of the next page. The empty cursor starts
// a scan.
func DecodeCursor(cursor string) (conversation, id []byte, err error) {
	if cursor == "" {
		return []byte{0}, []byte{0}, nil // sorts before every valid name
	}
	conversationHex, idHex, _ := strings.Cut(cursor, ".")
	conversation, conversationErr := hex.DecodeString(conversationHex)
	id, idErr := hex.DecodeString(idHex)
	if conversationErr != nil || idErr != nil || len(conversation) == 0 || len(id) == 0 {
		return nil, nil, fmt.Errorf("%w: cursor %q was not returned by Recoverable", driver.ErrInvalid, cursor)
	}
	return conversation, id, nil
}
