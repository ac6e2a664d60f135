package yamldoc

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// jsonLiteral returns the JSON for a scalar that YAML 1.1, which Kubernetes reads, does not take as text.
func jsonLiteral(n *yaml.Node) (string, bool) {
	if isExplicitText(n) {
		return "", false
	}
	return plainLiteral([]byte(n.Value))
}

// plainLiteral is [jsonLiteral] for a scalar with no quotes and no tag.
func plainLiteral(text []byte) (string, bool) {
	switch string(text) {
	case "", "~", "null", "Null", "NULL":
		return "null", true
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return "true", true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "false", true
	}
	mayBeNumber := text[0] <= '9' && strings.IndexByte("+-.0123456789", text[0]) >= 0
	if !mayBeNumber {
		return "", false
	}
	return jsonNumber(string(text))
}

// IsText reports whether Kubernetes reads a scalar as text, and not as a null, a number or a boolean.
func IsText(n *yaml.Node) bool {
	_, isLiteral := jsonLiteral(n)
	return !isLiteral
}

// isExplicitText reports whether a scalar's tag, quotes or block style make it text, whatever it holds.
func isExplicitText(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return n.Tag == "!!str"
	}
	return n.Style != 0
}

var floatPattern = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

func jsonNumber(text string) (string, bool) {
	digits := strings.ReplaceAll(text, "_", "")
	if integer, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(integer, 10), true
	}
	if integer, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return strconv.FormatUint(integer, 10), true
	}

	// Go reads more forms as floats than YAML does.
	float, err := strconv.ParseFloat(digits, 64)
	if err != nil || !floatPattern.MatchString(digits) || math.IsInf(float, 0) {
		return "", false
	}
	return jsontext.Float(float).String(), true
}
