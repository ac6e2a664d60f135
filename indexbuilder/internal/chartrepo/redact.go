package chartrepo

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// userInfo goes up to the last @, since a password may hold any character.
var userInfo = regexp.MustCompile(`(?s)^(\w+://)?.*@`)

// Redact returns an address, even a malformed one, with no user, password or query. Any of those may be a token.
func Redact(address string) string {
	address, _, _ = strings.Cut(userInfo.ReplaceAllString(address, "$1"), "?")
	return address
}

// withoutURL returns the cause of an error that quotes an address, since that hides only a password.
func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}
