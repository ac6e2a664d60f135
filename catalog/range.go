package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

// A Range is a set of versions. Prereleases compare like any other version, so
// 2.0.0-rc.1 is inside "<2.0.0". The zero Range is empty.
type Range struct {
	text     string
	contains semver.Range
}

// Contains reports whether the version is in the range.
func (r Range) Contains(version semver.Version) bool { return r.contains != nil && r.contains(version) }

// String gives the range in the syntax that OLM reads.
func (r Range) String() string { return r.text }

// ParseRange reads a skipRange or a dependency's range. Text that OLM reads
// keeps OLM's meaning, and [Range.String] returns it unchanged. Text that OLM
// refuses but that has one obvious meaning, such as "<v1.17.0", ">=1.00.0" or
// "<1.3", is repaired, and String then differs from it.
func ParseRange(text string) (Range, error) {
	repaired, err := parseRange(text, false)
	if err != nil {
		return Range{}, err
	}
	// OLM's parser drops one-character words, and would misread "1.0.0 - 2.0.0".
	droppedWord := slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		return len(word) == 1 && !strings.ContainsAny(word, "<>=")
	})
	if strict, err := semver.ParseRange(text); err == nil && !droppedWord {
		return Range{text: text, contains: strict}, nil
	}
	if _, err := semver.ParseRange(repaired.text); err != nil {
		return Range{}, fmt.Errorf("OLM cannot read the range %q, since it takes every x for a wildcard; use bounds that have none", text)
	}
	return repaired, nil
}

// ParsePin reads the versions that a user asks for: an exact version, a range
// as OLM v0 writes them, or the forms of OLM v1, such as "~1.2", "^1", "1.2.x"
// and ">=1.2, <1.5". A partial version stands for its whole series, without the
// prereleases of the next one.
func ParsePin(text string) (Range, error) { return parseRange(text, true) }

var (
	hyphenSpan = regexp.MustCompile(`([^\s,]+)\s+-\s+([^\s,]+)`)
	rangeTerm  = regexp.MustCompile(`^[\s,]*(<=|>=|=<|=>|==|!=|~>|[<>=!~^])?\s*[vV]?` +
		`((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})([-+][0-9A-Za-z.+-]+)?(?:[\s,]+|$)`)
	operatorAliases = map[string]string{"=": "", "==": "", "!": "!=", "=<": "<=", "=>": ">=", "~>": "~"}
)

// A bound is one comparison. The operator for equality is empty.
type bound struct {
	operator string
	version  semver.Version
}

func (b bound) String() string { return b.operator + b.version.String() }

func (b bound) holds(version semver.Version) bool {
	order := version.Compare(b.version)
	switch b.operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "!=":
		return order != 0
	default:
		// A build that is named must match, though semver's order ignores it.
		return order == 0 && (len(b.version.Build) == 0 || slices.Equal(version.Build, b.version.Build))
	}
}

// parseRange reads alternatives of bounds. partialIsSeries decides whether
// "1.2" means 1.2.x or 1.2.0.
func parseRange(text string, partialIsSeries bool) (Range, error) {
	var alternatives [][]bound
	var texts []string
	for alternative := range strings.SplitSeq(text, "||") {
		bounds, err := parseBounds(alternative, partialIsSeries)
		if err != nil {
			return Range{}, fmt.Errorf("%q is not a version range such as \">=1.2.0 <2.0.0\": %w", text, err)
		}
		words := make([]string, len(bounds))
		for i, b := range bounds {
			words[i] = b.String()
		}
		alternatives, texts = append(alternatives, bounds), append(texts, strings.Join(words, " "))
	}
	contains := func(version semver.Version) bool {
		return slices.ContainsFunc(alternatives, func(bounds []bound) bool {
			return !slices.ContainsFunc(bounds, func(b bound) bool { return !b.holds(version) })
		})
	}
	return Range{text: strings.Join(texts, " || "), contains: contains}, nil
}

func parseBounds(text string, partialIsSeries bool) ([]bound, error) {
	rest := strings.TrimSpace(text)
	if rest == "" {
		return nil, errors.New("a version is missing")
	}
	if strings.Contains(rest, " -") {
		rest = hyphenSpan.ReplaceAllString(rest, ">=$1 <=$2")
	}
	var bounds []bound
	for rest != "" {
		match := rangeTerm.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("cannot read %q", rest)
		}
		operator := match[1]
		if alias, ok := operatorAliases[operator]; ok {
			operator = alias
		}
		version, err := parsePartial(match[2], match[3])
		if err != nil {
			return nil, err
		}
		expanded, err := version.bounds(operator, partialIsSeries)
		if err != nil {
			return nil, err
		}
		bounds, rest = append(bounds, expanded...), rest[len(match[0]):]
	}
	return bounds, nil
}

// A partial is a version of which only the first numbers may be given.
type partial struct {
	floor    semver.Version
	given    int
	wildcard bool
}

func parsePartial(numbers, suffix string) (partial, error) {
	var p partial
	var parts [3]uint64
	for i, field := range strings.Split(numbers, ".") {
		if strings.ContainsAny(field, "xX*") {
			p.wildcard = true
			continue
		}
		if p.wildcard {
			return p, fmt.Errorf("%q has a number after a wildcard", numbers)
		}
		number, err := strconv.ParseUint(field, 10, 63)
		if err != nil {
			return p, fmt.Errorf("%s is too large", field)
		}
		parts[i], p.given = number, i+1
	}
	if suffix != "" && !p.wildcard {
		p.given = len(parts)
	}
	var err error
	p.floor, err = semver.Parse(fmt.Sprintf("%d.%d.%d%s", parts[0], parts[1], parts[2], suffix))
	return p, err
}

// next returns the lowest version, prereleases included, above every version
// that shares the first depth numbers.
func (p partial) next(depth int) semver.Version {
	next := semver.Version{Major: p.floor.Major + 1, Pre: []semver.PRVersion{{IsNum: true}}}
	switch depth {
	case 2:
		next.Major, next.Minor = p.floor.Major, p.floor.Minor+1
	case 3:
		next.Major, next.Minor, next.Patch = p.floor.Major, p.floor.Minor, p.floor.Patch+1
	}
	return next
}

func (p partial) bounds(operator string, partialIsSeries bool) ([]bound, error) {
	series := func(depth int) []bound { return []bound{{">=", p.floor}, {"<", p.next(depth)}} }
	switch {
	case p.given == 0 && (operator == "" || operator == ">="):
		return []bound{{">=", semver.Version{Pre: []semver.PRVersion{{IsNum: true}}}}}, nil
	case p.given == 0:
		return nil, fmt.Errorf("%q needs a number", operator)
	case operator == "~":
		return series(min(p.given, 2)), nil
	case operator == "^" && p.floor.Major > 0:
		return series(1), nil
	case operator == "^" && p.floor.Minor > 0:
		return series(2), nil
	case operator == "^":
		return series(p.given), nil
	case p.given == 3, !p.wildcard && !partialIsSeries, operator == ">=", operator == "<":
		return []bound{{operator, p.floor}}, nil
	case operator == "<=":
		return []bound{{"<", p.next(p.given)}}, nil
	case operator == ">":
		return []bound{{">=", p.next(p.given)}}, nil
	case operator == "":
		return series(p.given), nil
	default:
		return nil, errors.New(`"!=" needs a whole version; to leave out a series, write "<1.2.0 || >=1.3.0"`)
	}
}
