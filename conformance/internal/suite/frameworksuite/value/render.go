package value

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agentconform/agentconform/conformance/internal/shim"
)

// Renderer writes values as source code.
type Renderer struct {
	Language shim.Language
	// Store is the variable that holds the store. A [Variable] v is written Store_v.
	Store string
	// Abbreviate shortens long strings and lists, and leaves out package names. The result is for
	// people, and may not be valid code.
	Abbreviate bool
}

// With Abbreviate, longer strings and lists are cut.
const (
	maxShownCharacters = 60
	maxShownItems      = 8
)

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// Render returns an expression for v. Unless it is abbreviated, Python code needs the modules
// datetime, decimal, uuid and those that v names, and JavaScript needs importPackage.
func (r Renderer) Render(v any) string {
	choose := func(python, javaScript string) string { return shim.Choose(r.Language, python, javaScript) }
	switch v := v.(type) {
	case nil:
		return choose("None", "null")
	case Undefined:
		return choose("None", "undefined")
	case bool:
		return choose(map[bool]string{true: "True", false: "False"}[v], strconv.FormatBool(v))
	case int:
		return strconv.Itoa(v)
	case *big.Int:
		return v.String() + choose("", "n")
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return choose(fmt.Sprintf("float(%q)", formatFloat(v)), formatFloat(v))
		}
		return formatFloat(v)
	case Text:
		return r.renderString(string(v))
	case string:
		return r.renderString(v)
	case Repeat:
		return fmt.Sprintf(choose("%s * %d", "%s.repeat(%d)"), r.renderString(v.Text), v.Count)
	case []byte:
		return fmt.Sprintf(choose("bytes.fromhex(%s)", `new Uint8Array(Buffer.from(%s, "hex"))`), r.renderString(fmt.Sprintf("%x", v)))
	case List:
		return "[" + r.joinItems(v) + "]"
	case Tuple:
		if len(v) == 1 {
			return fmt.Sprintf(choose("(%s,)", "[%s]"), r.joinItems(v))
		}
		return fmt.Sprintf(choose("(%s)", "[%s]"), r.joinItems(v))
	case Set:
		return fmt.Sprintf(choose("set([%s])", "new Set([%s])"), r.joinItems(v))
	case Map:
		return fmt.Sprintf(choose("dict([%s])", "new Map([%s])"), r.joinItems(mapItems(v, func(pair [2]any) any { return Tuple(pair[:]) })))
	case Dict:
		return "{" + r.joinFields(v, r.renderKey) + "}"
	case Object:
		if !r.Abbreviate { // the class may not be importable, so a script compares the fields
			return r.Render(v.Fields)
		}
		return v.Class + "(" + r.RenderArguments(nil, v.Fields) + ")"
	case Typed:
		constructors := map[string]string{"datetime": "datetime.datetime.fromisoformat", "decimal": "decimal.Decimal", "uuid": "uuid.UUID"}
		return choose(constructors[v.Type], "new Date") + "(" + r.renderString(v.Text) + ")"
	case Store:
		return r.Store
	case Variable:
		return r.Store + "_" + string(v)
	case Module:
		return choose(string(v), fmt.Sprintf("(await importPackage(%q))", v))
	case Helpers:
		return string(v)
	case Construct:
		name := v.Name
		if !r.Abbreviate {
			name = r.Render(v.Module) + "." + name
		}
		if r.Language == shim.JavaScript && unicode.IsUpper(rune(v.Name[0])) {
			name = "new " + name
		}
		return name + "(" + r.RenderArguments(v.Args, v.Keywords) + ")"
	}
	panic(fmt.Sprintf("%T is not a value", v))
}

// RenderArguments returns the text between the parentheses of a call.
func (r Renderer) RenderArguments(args List, keywords Dict) string {
	parts := []string{r.joinItems(args), r.joinFields(keywords, func(key string) string { return key + "=" })}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// RenderPath returns an expression for the part at path of the expression base, whose value was v.
func (r Renderer) RenderPath(base string, v any, path Path) string {
	for i, step := range path {
		if step == (Each{}) {
			item := fmt.Sprint("item", len(path)-i)
			selected := r.RenderPath(item, Get(v, 0), path[i+1:])
			return shim.Choose(r.Language, fmt.Sprintf("[%s for %s in %s]", selected, item, base), fmt.Sprintf("%s.map((%s) => %s)", base, item, selected))
		}
		key, _ := step.(string)
		if _, isDict := v.(Dict); identifier.MatchString(key) && (!isDict || r.Language == shim.JavaScript) {
			base += "." + key
		} else {
			base += "[" + r.Render(step) + "]"
		}
		v = Get(v, step)
	}
	return base
}

func (r Renderer) renderKey(key string) string {
	switch {
	case r.Language == shim.JavaScript && key == "__proto__":
		return `["__proto__"]: ` // without the brackets it would set the prototype
	case r.Language == shim.JavaScript && identifier.MatchString(key):
		return key + ": "
	}
	return r.renderString(key) + ": "
}

func (r Renderer) joinItems(items []any) string {
	return r.join(len(items), func(i int) string { return r.Render(items[i]) })
}

func (r Renderer) joinFields(fields Dict, renderKey func(string) string) string {
	keys := slices.Sorted(maps.Keys(fields))
	return r.join(len(keys), func(i int) string { return renderKey(keys[i]) + r.Render(fields[keys[i]]) })
}

func (r Renderer) join(count int, render func(index int) string) string {
	var parts []string
	for i := range count {
		if r.Abbreviate && i == maxShownItems && count > i+1 {
			parts = append(parts, fmt.Sprintf("… %d more", count-i))
			break
		}
		parts = append(parts, render(i))
	}
	return strings.Join(parts, ", ")
}

// renderString escapes every character that is not printable ASCII, so that near-miss names differ visibly.
func (r Renderer) renderString(s string) string {
	if r.Abbreviate && len(s) > maxShownCharacters {
		full := Renderer{Language: r.Language}
		head, tail := strings.ToValidUTF8(s[:maxShownCharacters/2], ""), strings.ToValidUTF8(s[len(s)-maxShownCharacters/4:], "")
		return fmt.Sprintf("%s…%s (%d bytes)", full.renderString(head), full.renderString(tail), len(s))
	}
	text := []byte{'"'}
	for _, point := range listCodePoints(s) {
		switch {
		case point == '"' || point == '\\':
			text = append(text, '\\', byte(point))
		case point >= ' ' && point <= '~':
			text = append(text, byte(point))
		case point <= 0xffff:
			text = fmt.Appendf(text, `\u%04x`, point)
		default:
			text = fmt.Appendf(text, shim.Choose(r.Language, `\U%08x`, `\u{%x}`), point)
		}
	}
	return string(append(text, '"'))
}
