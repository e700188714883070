package mutants

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listValueMutants returns bugs in storing data bytes, and in the ownership of their buffers.
func (b bases) listValueMutants() []Mutant {
	transformData := func(transform func([]byte) []byte) conformance.DriverSubject {
		return b.decorateMemory(editChange(func(c *driver.Change) { editData(c, transform) }))
	}
	rejectAbove := func(limits driver.Limits) conformance.DriverSubject { return b.decorateMemory(enforceLimits(limits)) }
	return []Mutant{
		newDriverMutant(rules.StoreBytes, "data-as-utf8", "keeps data as text, replacing invalid UTF-8",
			transformData(func(data []byte) []byte { return bytes.ToValidUTF8(data, []byte("\ufffd")) })),
		newDriverMutant(rules.StoreBytes, "data-as-c-string", "truncates data at the first NUL",
			transformData(func(data []byte) []byte { before, _, _ := bytes.Cut(data, []byte{0}); return before })),
		newDriverMutant(rules.StoreBytes, "json-numbers", "parses data that is a JSON number into a float", transformData(reencodeJSON[float64])),
		newDriverMutant(rules.StoreBytes, "json-surrogates", "parses data that is a JSON string, losing a lone surrogate", transformData(reencodeJSON[string])),
		newDriverMutant(rules.StoreBytes, "json-keys-sorted", "keeps JSON objects in a column that normalises them", transformData(reencodeJSON[map[string]json.RawMessage])),
		newDriverMutant(rules.StoreBytes, "line-ends", "writes data in text mode, turning CRLF into LF",
			transformData(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) })),
		newDriverMutant(rules.StoreBytes, "padding-stripped", "pads data with zeros, and strips them all again",
			transformData(func(data []byte) []byte { return bytes.TrimRight(data, "\x00") })),
		newDriverMutant(rules.StoreBytes, "blob-64k", "keeps data in a column that silently holds 65,535 bytes", transformData(truncateAt(65_535))),
		newDriverMutant(rules.StoreBytes, "blob-16m", "keeps data in a column that holds one byte less than the limit", transformData(truncateAt(driver.MaxData-1))),
		newDriverMutant(rules.StoreBytes, "last-chunk-lost", "loses the last 4 KiB chunk when it is exactly full", transformData(func(data []byte) []byte {
			if len(data) > 0 && len(data)%4096 == 0 {
				return data[:len(data)-4096]
			}
			return data
		})),
		newDriverMutant(rules.StoreBytes, "sniffs-gzip", "compresses large values, and decompresses any value that is valid gzip", transformData(gunzipIfValid)),
		newDriverMutant(rules.StoreBytes, "sniffs-base64", "prefixes binary values with \"base64:\", and does not escape text with that prefix",
			transformData(func(data []byte) []byte { return bytes.TrimPrefix(data, []byte("base64:")) })),
		newDriverMutant(rules.StoreBytes, "empty-is-null", "stores empty data as NULL, and treats that as a missing record",
			b.patchSQL("AND key = ?2", "AND key = ?2 AND length(data) > 0")),
		newDriverMutant(rules.StoreBytes, "numeric-affinity", "keeps data in a column that turns digits into numbers",
			b.patchSQL("key TEXT, data BLOB", "key TEXT, data NUMERIC", "@admissions VALUES (?1, ?2, ?3)", "@admissions VALUES (?1, ?2, CAST(?3 AS TEXT))")),
		newDriverMutant(rules.StoreBytes, "too-many-variables", "binds a whole change in one statement, which allows only 32,766 variables",
			rejectAbove(driver.Limits{MaxItems: 32_766 / 4})),
		newDriverMutant(rules.StoreBytes, "cut-at-limit", "truncates data at its declared limit instead of rejecting it",
			declareLimits(transformData(truncateAt(1000)), driver.Limits{MaxData: 1000})),
		newDriverMutant(rules.StoreBytes, "limit-off-by-one", "rejects a change that is exactly at its declared limit",
			declareLimits(rejectAbove(driver.Limits{MaxChange: 4999}), driver.Limits{MaxData: 1000, MaxChange: 5000}, enforceLimits(driver.Limits{MaxData: 1000}))),

		newDriverMutant(rules.StoreAliasing, "keeps-callers-slice", "keeps the slice that Commit was given", b.decorateMemory(cacheAdmissionData(aliasData, bytes.Clone))),
		newDriverMutant(rules.StoreAliasing, "returns-own-slice", "returns the slice that it stores", b.decorateMemory(cacheAdmissionData(bytes.Clone, aliasData))),
		newDriverMutant(rules.StoreAliasing, "reuses-page", "fills one buffer with every page that it reads", b.decorateMemory(reusePageBuffer)),

		newDriverMutant(rules.StoreOverwrite, "insert-or-ignore", "keeps the first entry at a position", b.patchSQL("REPLACE INTO @entries", "IGNORE INTO @entries")),
		newDriverMutant(rules.StoreOverwrite, "first-admission-wins", "treats admissions as immutable", b.patchSQL("REPLACE INTO @admissions", "IGNORE INTO @admissions")),
		newDriverMutant(rules.StoreOverwrite, "empty-keeps-old", "treats empty data as no update", b.patchSQL(", data = ?4", ", data = iif(length(?4) > 0, ?4, data)")),
		newDriverMutant(rules.StoreOverwrite, "old-tail-kept", "writes a run over the old one without truncating it",
			b.patchSQL(", data = ?4", ", data = unhex(hex(?4) || substr(hex(data), length(hex(?4)) + 1))")),
	}
}

// declareLimits returns d with decorators applied and limits declared. It does not enforce them.
func declareLimits(d conformance.DriverSubject, limits driver.Limits, decorators ...decorator) conformance.DriverSubject {
	d.Limits = limits
	return decorate(d, decorators...)
}

// enforceLimits rejects each change that exceeds limits.
func enforceLimits(limits driver.Limits) decorator {
	return interceptCommit(func(ctx context.Context, inner driver.Driver, c driver.Change) error {
		if err := limits.Check(c); err != nil {
			return err
		}
		return inner.Commit(ctx, c)
	})
}

func aliasData(data []byte) []byte { return data }

func truncateAt(size int) func([]byte) []byte {
	return func(data []byte) []byte { return data[:min(size, len(data))] }
}

// reencodeJSON decodes data as a T and encodes it again. It returns any other data unchanged.
func reencodeJSON[T any](data []byte) []byte {
	var value *T
	if json.Unmarshal(data, &value) != nil {
		return data
	}
	encoded, _ := json.Marshal(value) // what was decoded can be encoded
	return encoded
}

// gunzipIfValid decompresses data if it is valid gzip, and otherwise returns it unchanged.
func gunzipIfValid(data []byte) []byte {
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		if decompressed, err := io.ReadAll(r); err == nil {
			return decompressed
		}
	}
	return data
}

// cacheAdmissionData serves the data of admissions from a cache, which stores onWrite(data) and
// returns onRead(cached). Unless both copy, the caller shares a buffer with the cache.
func cacheAdmissionData(onWrite, onRead func([]byte) []byte) decorator {
	return func(h *handle) {
		dataByKey := getShared[sync.Map](h)
		h.OnCommit = func(ctx context.Context, c driver.Change) error {
			if err := h.inner.Commit(ctx, c); err != nil {
				return err
			}
			for _, a := range c.Admissions {
				dataByKey.Store([2]string{c.Conversation, a.Key}, onWrite(a.Data))
			}
			return nil
		}
		h.OnAdmission = func(ctx context.Context, conversation, key string) (driver.Admission, error) {
			a, err := h.inner.Admission(ctx, conversation, key)
			if data, ok := dataByKey.Load([2]string{conversation, key}); ok && err == nil {
				a.Data = onRead(data.([]byte))
			}
			return a, err
		}
	}
}

// reusePageBuffer returns every page of Read in the same backing array.
func reusePageBuffer(h *handle) {
	var mu sync.Mutex
	var buffer []driver.Entry
	h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
		page, err := h.inner.Read(ctx, conversation, log, after, limit)
		mu.Lock()
		defer mu.Unlock()
		buffer = append(buffer[:0], page...)
		return slices.Clip(buffer), err
	}
}
