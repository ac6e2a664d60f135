package bundle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// A field is a place in a manifest whose value is checked.
type field struct {
	file     *parsedFile
	document *yamldoc.Document
	path     []string
}

func (f *parsedFile) field(d *yamldoc.Document, path ...string) field {
	return field{
		file:     f,
		document: d,
		path:     path,
	}
}

// child returns a field below this one.
func (f field) child(path ...string) field {
	f.path = slices.Concat(f.path, path)
	return f
}

// item returns an item of a field that is a list.
func (f field) item(index int) field { return f.child(strconv.Itoa(index)) }

func (f field) String() string { return strings.Join(f.path, ".") }

func (f field) position() catalog.Position { return f.document.Position(f.path...) }

// fail reports a fault, which follows the field's name.
func (f field) fail(fault, fix string) {
	f.file.add(catalog.Error, f.position(), f.String()+" "+fault, fix)
}

// reject reports that the field cannot have a value.
func (f field) reject(value, fix string) { f.fail(fmt.Sprintf("cannot be %q", value), fix) }

// check reports the first problem that one of Kubernetes's validators finds with a value.
func (f field) check(value string, validate func(string) []string) {
	problems := validate(value)
	if len(problems) == 0 {
		return
	}
	// The example that follows the rule ends in a long regular expression.
	rule, _, _ := strings.Cut(problems[0], " (e.g.")
	f.reject(value, rule)
}

func (f field) checkBetween(value, low, high int64) {
	if value < low || value > high {
		f.reject(strconv.FormatInt(value, 10), fmt.Sprintf("choose a number from %d to %d", low, high))
	}
}

func (f field) checkAtLeast(value, low int64) {
	if value < low {
		f.reject(strconv.FormatInt(value, 10), fmt.Sprintf("choose %d or more", low))
	}
}

// checkPercentage accepts nil too, which stands for the default.
func (f field) checkPercentage(value *int32) {
	if value != nil {
		f.checkBetween(int64(*value), 0, 100)
	}
}

// checkOneOf accepts an empty value too, which stands for the default.
func checkOneOf[T ~string](f field, value T, allowed ...T) {
	if value != "" {
		requireOneOf(f, value, allowed...)
	}
}

func requireOneOf[T ~string](f field, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		f.reject(string(value), fmt.Sprintf("choose one of %v", allowed))
	}
}

func (f *parsedFile) checkAPIVersion(d *yamldoc.Document, want string) {
	if got := d.Text("apiVersion"); got != want {
		f.field(d, "apiVersion").reject(got, "write "+want)
	}
}
