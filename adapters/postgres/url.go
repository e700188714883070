package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	urlPattern = regexp.MustCompile(`^postgres(?:ql)?://`)
	// unambiguousURLPattern allows one "@", at the end of the user information. Any other "@"
	// may be in a password, part of which would be parsed as the host or database and then
	// appear in error messages.
	unambiguousURLPattern = regexp.MustCompile(`^\w+://(?:[^@/?]*@)?[^@]*$`)
)

// ParseConfig is like [pgxpool.ParseConfig], but its errors contain no part of a password,
// however malformed url is.
func ParseConfig(url string) (*pgxpool.Config, error) {
	if urlPattern.MatchString(url) && !unambiguousURLPattern.MatchString(url) {
		return nil, fmt.Errorf(`%w: percent-encode "@", "/" and "?" in the user and password, and "@" after them`, ErrBadURL)
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, nil
	}
	// pgx's error quotes the text that it could not parse. That may be part of a password
	// that was given as a keyword or query parameter, so the error is then omitted.
	parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok || !urlPattern.MatchString(url) || strings.Contains(url, "password") {
		return nil, fmt.Errorf("%w: expected postgres://user:password@host:port/database?name=value with valid values, percent-encoded "+
			"(the cause is omitted, because it may quote a password)", ErrBadURL)
	}
	parseErr.ConnString = "the URL"
	return nil, fmt.Errorf("%w: %w", ErrBadURL, parseErr)
}
