package jsonrpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// readBufferBytes is the default capacity of a Linux pipe.
const readBufferBytes = 64 << 10

// readLines calls handle for every non-blank line of r, until either fails. The
// line is valid only during the call. An unterminated last line that stops inside
// an object is dropped: a killed peer leaves one, and it is not a protocol error.
func readLines(r io.Reader, maxLineBytes int, handle func(line []byte) error) error {
	reader := bufio.NewReaderSize(r, readBufferBytes)
	for {
		line, readErr := readLine(reader, maxLineBytes)
		line = bytes.TrimSpace(line)
		truncated := readErr != nil && bytes.HasPrefix(line, []byte("{")) && !json.Valid(line)
		if len(line) > 0 && !truncated {
			if err := handle(line); err != nil {
				return err
			}
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns the next line. It collects a long line in chunks, so that
// rejecting one allocates no more than maxLineBytes.
func readLine(reader *bufio.Reader, maxLineBytes int) ([]byte, error) {
	var chunks [][]byte
	for size := 0; ; {
		chunk, err := reader.ReadSlice('\n')
		switch {
		case size+len(bytes.TrimRight(chunk, "\r\n")) > maxLineBytes:
			cause := fmt.Sprintf("a line over the limit of %g MiB", float64(maxLineBytes)/(1<<20))
			return nil, newProtocolError(cause, append(chunks, chunk)[0])
		case errors.Is(err, bufio.ErrBufferFull):
			chunks = append(chunks, bytes.Clone(chunk))
			size += len(chunk)
		case chunks == nil:
			return chunk, err
		default:
			return bytes.Join(append(chunks, chunk), nil), err
		}
	}
}

// encodeLine returns message as JSON, followed by a line ending.
func encodeLine(message outgoingMessage, maxLineBytes int) ([]byte, error) {
	message.JSONRPC = "2.0"
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(message); err != nil {
		return nil, err
	}
	if size := line.Len() - 1; size > maxLineBytes {
		return nil, fmt.Errorf("%w: %d bytes, limit %d", ErrLineTooLong, size, maxLineBytes)
	}
	return line.Bytes(), nil
}
