package kube

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Generated is a set of values that another rendering would not repeat, such as a chart's random passwords.
type Generated map[string]bool

// Mask returns copies of some objects with a mark in place of each generated value.
func (g Generated) Mask(objects ...*unstructured.Unstructured) []*unstructured.Unstructured {
	if len(g) == 0 {
		return objects
	}
	var masked []*unstructured.Unstructured
	for _, o := range objects {
		after := o.DeepCopy()
		g.MaskChange(&unstructured.Unstructured{}, after)
		masked = append(masked, after)
	}
	return masked
}

// MaskChange puts a mark in place of each generated value in an object, and of what an earlier
// state has there. It returns the JSON pointers at which the two differed, in order.
func (g Generated) MaskChange(before, after *unstructured.Unstructured) []string {
	m := masker{generated: g}
	m.mask(before.Object, after.Object, "")
	slices.Sort(m.replaced)
	return m.replaced
}

type masker struct {
	generated Generated
	replaced  []string
}

// mask returns what is to stand in the place of two JSON values. before is nil if there was none.
func (m *masker) mask(before, after any, pointer string) (maskedBefore, maskedAfter any) {
	switch after := after.(type) {
	case map[string]any:
		earlier, _ := before.(map[string]any)
		for key := range after {
			var old any
			old, after[key] = m.mask(earlier[key], after[key], pointer+"/"+key)
			if old != nil {
				earlier[key] = old
			}
		}
	case []any:
		earlier, _ := before.([]any)
		for i := range after {
			if i < len(earlier) {
				earlier[i], after[i] = m.mask(earlier[i], after[i], pointer+"/"+strconv.Itoa(i))
			} else {
				_, after[i] = m.mask(nil, after[i], pointer)
			}
		}
	case string:
		return m.maskScalar(before, after, after, pointer)
	case int64:
		return m.maskScalar(before, after, strconv.FormatInt(after, 10), pointer)
	}
	return before, after
}

func (m *masker) maskScalar(before, after any, text, pointer string) (maskedBefore, maskedAfter any) {
	const mark = "(generated)"
	switch {
	case !m.generated[text]:
		return before, after
	case before == nil:
		return nil, mark
	case before == after:
		return mark, mark
	default:
		m.replaced = append(m.replaced, pointer)
		return "(old value)", mark
	}
}

// Hide takes some secrets out of a text. One that is as short as "true" is no secret, and is in many a word.
func Hide(text string, secrets []string) string {
	const shortest = 6
	// One may be a part of another.
	longestFirst := slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
	for _, secret := range longestFirst {
		if len(secret) >= shortest {
			text = strings.ReplaceAll(text, secret, "(hidden)")
		}
	}
	return text
}
