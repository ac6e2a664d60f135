// Package lenient reads JSON that is only to be shown, so that one wrong field does not hide the others.
package lenient

import (
	"encoding/json"

	fastjson "github.com/go-json-experiment/json"
)

// Decode reads what it can. It tries the fast decoder first, but only the
// standard one goes on past a field of the wrong type.
func Decode[T any](data []byte) T {
	var whole T
	if err := fastjson.Unmarshal(data, &whole, fastjson.MatchCaseInsensitiveNames(true)); err == nil {
		return whole
	}
	var partial T
	_ = json.Unmarshal(data, &partial)
	return partial
}
