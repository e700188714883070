package secret_test

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentconform/agentconform/internal/secret"
)

func TestRedactCommandWithholdsAndMasksUnknownWords(t *testing.T) {
	for command, expected := range map[string]string{
		`drv -phunter2`:                       `drv xxxxx`,
		`drv 'root:hunter2@tcp(db)/x' -v`:     `drv xxxxx -v`,
		`drv 'Name=a;AccountKey=hunter2'`:     `drv xxxxx`,
		`drv -H "X-Custom: Bearer hunter2"`:   `drv -H xxxxx`,
		`drv https://hunter2@host`:            `drv xxxxx`,
		`drv hun"ter"\2`:                      `drv xxxxx`,
		`drv --login=me:hunter2`:              `drv --login=xxxxx`,
		`export A=hunter2; B=$(echo hunter2)`: `export A=xxxxx; B=$(echo xxxxx)`,
		`drv "${UNSET:-hunter2}" # hunter2`:   `drv "${UNSET:-xxxxx}" #xxxxx`,
		`drv 'hunter2`:                        `xxxxx`,
	} {
		assert.Equal(t, expected, secret.RedactCommand(command))
		assert.Equal(t, "bad xxxxx", secret.NewMasker(nil, command).Mask("bad hunter2"), command)
	}
	assert.Equal(t, "drv --password xxxxx", secret.RedactCommand("drv --password sh"))
	assert.NotContains(t, secret.RedactCommand("drv <<END\nhunter2\nEND"), "hunter2")
}

func TestRedactCommandKeepsHarmlessWords(t *testing.T) {
	for _, command := range []string{
		`node driver.mjs`, `cd .. && exec go run ./secret 2>/dev/null`, `PGPASSWORD="$PW" drv --url="$URL" -p$PW "$PWD/masker.go"`,
	} {
		assert.Equal(t, command, secret.RedactCommand(command))
	}
}

const password = `Zq7 "w<é\@/9+Kx`

func listEncodedPasswords(t *testing.T) []string {
	escaped, err := json.Marshal(password)
	require.NoError(t, err)
	unquote := func(text string) string { return text[1 : len(text)-1] }
	return []string{
		password, url.QueryEscape(password), url.PathEscape(password), unquote(string(escaped)),
		unquote(strconv.QuoteToASCII(password)), unquote(strconv.Quote(unquote(string(escaped)))),
	}
}

func TestMaskCoversEveryEncoding(t *testing.T) {
	for _, variable := range []string{"DATABASE_URL=pg://" + url.UserPassword("me", password).String() + "@db", "MYSQL_PWD=" + password} {
		masker := secret.NewMasker([]string{variable})
		for _, encoded := range listEncodedPasswords(t) {
			assert.Equal(t, "bad xxxxx.", masker.Mask("bad "+encoded+"."))
			assert.Equal(t, "db-xxxxx", masker.SanitizeName("db-"+encoded))
		}
	}
}

func TestMaskCoversTruncatedCredentials(t *testing.T) {
	masker := secret.NewMasker([]string{"API_TOKEN=" + password})
	for _, encoded := range listEncodedPasswords(t) {
		for size := 2; size < len(encoded); size++ {
			assert.Equal(t, "xxxxx…", strings.Replace(masker.Mask(secret.KeepHead(encoded, size)), `"`, "", 1), encoded[:size])
			assert.Equal(t, "…xxxxx", masker.Mask(secret.KeepTail(encoded, size)))
		}
	}
	assert.Less(t, len(masker.Sanitize(strings.Repeat("a", 50<<20))), 4<<10)
}

func TestMaskKeepsOrdinaryText(t *testing.T) {
	directory := t.TempDir()
	masker := secret.NewMasker([]string{
		"PWD=" + directory, "TOKEN_FILE=" + directory, "USE_AUTH=true", "PASSWORD=1", "A=pg://me:ab@db", "B=postgres://postgres:postgres@db",
	}, `drv memory "$HOME" "$PATH"`)
	text := directory + ": 1 of about 10 is true in fake-memory, ab"
	assert.Equal(t, text, masker.Mask(text))
	assert.Equal(t, "pg://me:xxxxx@db", masker.Mask("pg://me:ab@db"))
	for _, name := range []string{"postgres", "memory", "postgres://postgres:xxxxx@db/postgres"} {
		assert.Equal(t, name, masker.SanitizeName(name))
	}
	assert.Equal(t, "postgres://postgres:xxxxx@db", masker.SanitizeName("postgres://postgres:postgres@db"))
}
