// Package output writes a command's result files, such as its reports.
package output

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
)

// CheckWritable returns an error if path cannot be written, so that a long run can fail
// before it starts. It does not modify an existing file. An empty path means that no file
// was requested, and is not an error.
func CheckWritable(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		return errors.Join(file.Close(), os.Remove(path))
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil // opening and closing a named pipe would send EOF to its reader
	}
	if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	return file.Close()
}

// WriteFile creates or truncates the file at path and calls write to fill it. It does
// nothing if path is empty.
func WriteFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// WriteJSON writes value to w as indented JSON, without HTML escaping.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
