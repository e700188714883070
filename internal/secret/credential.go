package secret

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// credential is a value to mask.
type credential struct {
	value string
	// before and after, if set, are the only context in which value is masked.
	before, after string
	// isUnconfirmed is set for a value that is merely not known to be harmless.
	isUnconfirmed bool
}

// listVariants returns c as written and URL-decoded, each with and without its context.
func (c credential) listVariants() (variants []credential) {
	pathDecoded, _ := url.PathUnescape(c.value) // "" if value is not URL-encoded
	queryDecoded, _ := url.QueryUnescape(c.value)
	for _, value := range []string{c.value, pathDecoded, queryDecoded} {
		variants = append(variants, credential{value: value, before: c.before, after: c.after, isUnconfirmed: c.isUnconfirmed},
			credential{value: value, isUnconfirmed: c.isUnconfirmed})
	}
	return variants
}

const sensitiveWord = `(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|account|private|secret)key|(?:\b|_|db|pg)(?:pass|pw|key|auth|authorization|pat|sig|signature)|[_-]pwd)`

var (
	sensitiveName = regexp.MustCompile(`(?i)` + sensitiveWord + `(?:$|[_\d-])`)
	// setting matches a value that configures authentication without being a credential.
	setting = regexp.MustCompile(`(?i)^(?:true|false|none|null|yes|no|on|off|auto|default|(?:en|dis)abled|required?|\d{1,5})$`)

	// In each of these, group 1 is the context before the credential, and group 2 the credential.
	userInfoPatterns = []*regexp.Regexp{
		regexp.MustCompile(`://[^\s:/]*(:)([^@]+)@`),
		regexp.MustCompile(`://[^\s:/]*(:)(\S+)@`),                           // a password with an unescaped @
		regexp.MustCompile(`(?:https?|nats|rediss?)(://)([^\s:/@]+):?@`),     // a token in place of the user
		regexp.MustCompile(`(?:^|[\s='"])[\w.-]*(:)([^\s/]\S*)@(?:\w*\(|/)`), // a MySQL DSN
	}
	labelPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)((?:` + sensitiveWord + `|\bpwd)"?\s*[=:]\s*)('(?:\\.|[^'])*'|"(?:\\.|[^"])*"|\{[^}]*\}|[^\s;&'"]+)`),
		regexp.MustCompile(`(?i)(password=)(\S+)`),    // libpq allows ; and & in it
		regexp.MustCompile(`(?i)(password=)([^;&]+)`), // ADO.NET allows spaces in it
		regexp.MustCompile(`\b((?:Bearer|Basic) +)([^\s'"]+)`),
	}
)

// findEmbedded returns the credentials in the URLs, connection strings and headers of text.
func findEmbedded(text string) (credentials []credential) {
	for _, expression := range userInfoPatterns {
		for _, match := range expression.FindAllStringSubmatch(text, -1) {
			credentials = append(credentials, credential{before: match[1], value: match[2], after: "@"})
		}
	}
	for _, expression := range labelPatterns {
		for _, match := range expression.FindAllStringSubmatch(text, -1) {
			value := strings.Trim(match[2], `'"{}`)
			unescaped := strings.NewReplacer(`\'`, `'`, `\"`, `"`, `\\`, `\`).Replace(value)
			credentials = append(credentials, credential{before: match[1], value: value}, credential{value: unescaped})
		}
	}
	return credentials
}

// findInVariable returns the credentials in the value of a variable or flag.
func findInVariable(name, value string) []credential {
	if isExistingPath(value) && strings.Contains(value, "/") {
		return nil
	}
	credentials := findEmbedded(value)
	if sensitiveName.MatchString(name) && !setting.MatchString(value) {
		credentials = append(credentials, credential{value: strings.TrimSpace(value)})
	}
	return credentials
}

// findInArguments returns the credentials in a program's arguments.
func findInArguments(arguments []string) (credentials []credential) {
	for i, argument := range arguments {
		credentials = append(credentials, findEmbedded(argument)...)
		if name, value, hasValue := strings.Cut(argument, "="); strings.HasPrefix(name, "-") {
			if !hasValue && i+1 < len(arguments) {
				value = arguments[i+1]
			}
			credentials = append(credentials, findInVariable(name, value)...)
		}
	}
	return credentials
}

var fieldSeparator = regexp.MustCompile(`[\s=:;,&'"{}]+`)

// findInWithheld returns text, and every part of it that a program might print as its credential.
func findInWithheld(text string) []credential {
	credentials := findEmbedded(text)
	values := []string{strings.TrimSpace(text)}
	if len(credentials) == 0 {
		values = slices.Concat(values, strings.Fields(text), fieldSeparator.Split(text, -1))
	}
	for _, separator := range []string{"=", ":", " "} {
		if _, value, ok := strings.Cut(text, separator); ok && !strings.HasPrefix(value, "//") {
			values = append(values, value)
		}
	}
	for _, field := range strings.Fields(text) {
		if len(field) > 2 && field[0] == '-' && field[1] != '-' {
			values = append(values, field[2:]) // -pPASSWORD
		}
	}
	for _, value := range values {
		if !isExistingPath(value) && !setting.MatchString(value) {
			credentials = append(credentials, credential{value: value, isUnconfirmed: true})
		}
	}
	return credentials
}

func isExistingPath(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
