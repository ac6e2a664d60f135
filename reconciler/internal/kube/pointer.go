package kube

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
)

// A Pointer is the steps of a JSON pointer into an object. A step into a list is an item's name, or else its index.
type Pointer []string

// ParsePointer reads one as RFC 6901 writes it.
func ParsePointer(text string) (Pointer, error) {
	parsed, err := jsonpointer.New(text)
	if err != nil || text == "" {
		return nil, errors.New("it must begin with a slash, as /data/key does")
	}
	return parsed.DecodedTokens(), nil
}

func (p Pointer) String() string {
	var text strings.Builder
	for _, step := range p {
		text.WriteString("/" + jsonpointer.Escape(step))
	}
	return text.String()
}

// In returns what the pointer leads to in a value, or nil.
func (p Pointer) In(value any) any {
	for _, step := range p {
		value = child(value, step)
	}
	return value
}

// ByName returns the pointer with names in place of a value's indexes, so that it outlasts a change of order.
func (p Pointer) ByName(value any) Pointer {
	named := slices.Clone(p)
	for i, step := range p {
		items, isList := value.([]any)
		value = child(value, step)
		name := NameOf(value)
		// Some lists, such as a container's mounts, may repeat a name.
		if isList && name != "" && indexOf(items, name) == indexOf(items, step) {
			named[i] = name
		}
	}
	return named
}

// Copy makes the field that the pointer leads to in one object what it is in another, where it may be missing.
// It adds no item to a list, and removes none. The two objects then share that field's value.
func (p Pointer) Copy(to, from map[string]any) { p.copied(to, from) }

// copied changes a value in place, and returns it. Nil stands for one that is missing.
func (p Pointer) copied(to, from any) any {
	if len(p) == 0 {
		return from
	}
	step, rest := p[0], p[1:]
	source := child(from, step)

	if items, isList := to.([]any); isList {
		if i := indexOf(items, step); i >= 0 && source != nil {
			items[i] = rest.copied(items[i], source)
		}
		return items
	}

	fields, isObject := to.(map[string]any)
	if !isObject {
		_, sourceIsObject := from.(map[string]any)
		if to != nil || !sourceIsObject {
			return to
		}
		fields = map[string]any{}
	}
	fields[step] = rest.copied(fields[step], source)
	if fields[step] == nil {
		delete(fields, step)
	}
	if !isObject && len(fields) == 0 {
		return nil
	}
	return fields
}

func child(value any, step string) any {
	switch value := value.(type) {
	case map[string]any:
		return value[step]
	case []any:
		if i := indexOf(value, step); i >= 0 {
			return value[i]
		}
	}
	return nil
}

// indexOf returns -1 if a step leads to none of the items.
func indexOf(items []any, step string) int {
	if i := slices.IndexFunc(items, func(item any) bool { return NameOf(item) == step }); i >= 0 && step != "" {
		return i
	}
	i, err := strconv.Atoi(step)
	if err != nil || i < 0 || i >= len(items) {
		return -1
	}
	return i
}

// NameOf returns the name of an item of a list, such as a container. It is empty if the item has none.
func NameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
