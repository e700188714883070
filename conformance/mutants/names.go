package mutants

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"path"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"

	"github.com/agentconform/agentconform/conformance"
	"github.com/agentconform/agentconform/conformance/internal/rules"
	"github.com/agentconform/agentconform/driver"
)

// listNameMutants returns bugs that let one name reach another name's data.
func (b bases) listNameMutants() []Mutant {
	newKeyed := func(toKey func(string) string) conformance.DriverSubject { return b.decorateMemory(mapNames(toKey)) }
	newReplacer := func(pattern, replacement string) func(string) string {
		compiled := regexp.MustCompile(pattern)
		return func(name string) string { return compiled.ReplaceAllString(name, replacement) }
	}
	removeAccents := newReplacer(`\p{Mn}`, "")
	return []Mutant{
		newDriverMutant(rules.StoreNames, "like-log", "finds a log with LIKE", b.patchSQL("log = ?2 AND position >", "log LIKE ?2 AND position >")),
		newDriverMutant(rules.StoreNames, "glob-trim", "finds the log to trim with a glob", b.patchSQL("log = ?2 AND position BETWEEN", "log GLOB ?2 AND position BETWEEN")),
		newDriverMutant(rules.StoreNames, "prefix-purge", "purges every conversation whose name starts with the one given",
			b.patchSQL("conversation = ?1;", "instr(conversation, ?1) = 1;")),
		newDriverMutant(rules.StoreNames, "case-blind-keys", "compares admission keys case-insensitively", b.patchSQL("key TEXT,", "key TEXT COLLATE NOCASE,")),
		newDriverMutant(rules.StoreNames, "numeric-ids", "keeps run IDs in a column that turns digits into numbers", b.patchSQL("id TEXT", "id NUMERIC")),
		newDriverMutant(rules.StoreNames, "joined-with-colon", `joins conversation and key with ":"`,
			b.patchSQL("conversation = ?1 AND key = ?2", "conversation || ':' || key = ?1 || ':' || ?2")),
		newDriverMutant(rules.StoreNames, "joined-with-nothing", "joins conversation and run ID with no separator",
			b.patchSQL("conversation = ?1 AND id = ?2", "conversation || id = ?1 || ?2")),
		newDriverMutant(rules.StoreNames, "accent-blind", "compares names without accents", newKeyed(func(name string) string { return removeAccents(norm.NFD.String(name)) })),
		newDriverMutant(rules.StoreNames, "normalised", "normalises names, as some file systems do", newKeyed(norm.NFC.String)),
		newDriverMutant(rules.StoreNames, "space-padded", "ignores spaces at the end of a name", newKeyed(func(name string) string { return strings.TrimRight(name, " ") })),
		newDriverMutant(rules.StoreNames, "index-prefix", "indexes only the first 191 bytes of a name", newKeyed(func(name string) string { return name[:min(191, len(name))] })),
		newDriverMutant(rules.StoreNames, "three-byte-utf8", `stores characters outside the basic plane as "?"`, newKeyed(newReplacer(`[\x{10000}-\x{10ffff}]`, "?"))),
		newDriverMutant(rules.StoreNames, "name-as-path", "uses names as paths", newKeyed(path.Clean)),
		newDriverMutant(rules.StoreNames, "name-sanitised", "replaces characters that are invalid in a file name", newKeyed(newReplacer(`[/\\:*?"<>|]`, "_"))),
		newDriverMutant(rules.StoreNames, "name-as-crc", "keys records by a 32-bit checksum of the name",
			newKeyed(func(name string) string { return fmt.Sprint(crc32.ChecksumIEEE([]byte(name))) })),
		newDriverMutant(rules.StoreNames, "escape-not-escaped", `escapes ":" in names, but not the escape character`, newKeyed(newReplacer(":", "%3A"))),
		newDriverMutant(rules.StoreNames, "cursor-split", `splits its cursor at the first ":", which a conversation's name may hold`, decorate(b.patchSQL(), func(h *handle) {
			h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
				page, err := h.inner.Recoverable(ctx, strings.Replace(cursor, ":", "\x00", 1), limit)
				page.Cursor = strings.Replace(page.Cursor, "\x00", ":", 1)
				return page, err
			}
		})),
	}
}

// mapNames stores each name under a hash of toKey(name), so that names with the same key collide.
// A stored key is listed as the name that last wrote it.
func mapNames(toKey func(name string) string) decorator {
	encode := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(toKey(name)))) }
	return func(h *handle) {
		namesByKey := getShared[sync.Map](h)
		encodeInPlace := func(name *string) {
			original := *name
			*name = encode(original)
			namesByKey.Store(*name, original)
		}
		decodeInPlace := func(name *string) {
			original, _ := namesByKey.Load(*name)
			*name = original.(string)
		}
		editChange(func(c *driver.Change) {
			encodeInPlace(&c.Conversation)
			for i := range c.Trims {
				encodeInPlace(&c.Trims[i].Log)
			}
			for i := range c.Entries {
				encodeInPlace(&c.Entries[i].Log)
			}
			for i := range c.Runs {
				encodeInPlace(&c.Runs[i].ID)
			}
			for i := range c.Admissions {
				encodeInPlace(&c.Admissions[i].Key)
			}
		})(h)
		h.OnHead = func(ctx context.Context, conversation string) (driver.Head, error) {
			head, err := h.inner.Head(ctx, encode(conversation))
			for i := range head.Active {
				decodeInPlace(&head.Active[i].ID)
			}
			return head, err
		}
		h.OnRun = func(ctx context.Context, conversation, id string) (driver.Run, error) {
			run, err := h.inner.Run(ctx, encode(conversation), encode(id))
			run.ID = id
			return run, err
		}
		h.OnAdmission = func(ctx context.Context, conversation, key string) (driver.Admission, error) {
			admission, err := h.inner.Admission(ctx, encode(conversation), encode(key))
			admission.Key = key
			return admission, err
		}
		h.OnRead = func(ctx context.Context, conversation, log string, after int64, limit int) ([]driver.Entry, error) {
			page, err := h.inner.Read(ctx, encode(conversation), encode(log), after, limit)
			for i := range page {
				page[i].Log = log
			}
			return page, err
		}
		h.OnRecoverable = func(ctx context.Context, cursor string, limit int) (driver.RecoverablePage, error) {
			page, err := h.inner.Recoverable(ctx, cursor, limit)
			for i := range page.Runs {
				decodeInPlace(&page.Runs[i].Conversation)
				decodeInPlace(&page.Runs[i].ID)
			}
			return page, err
		}
	}
}
