// Package yamldoc reads YAML and JSON files as people save them, into JSON that
// remembers its lines. Every catalog, template and bundle is parsed here.
//
// A file is UTF-8, or UTF-16 with a byte-order mark. CRLF, several documents, empty
// documents, anchors and merge keys make no difference. Plain scalars mean what
// they mean to kubectl.
package yamldoc

import (
	"bytes"
	"errors"
	"io/fs"
	"sort"

	"github.com/chandler-dev/chandler/catalog"
)

// The limits on input. The largest real manifest is 4 MiB and 60 levels deep.
const (
	MaxFileSize = 1 << 30
	maxDepth    = 1000
	// maxExpansion is how many bytes of JSON aliases may add to one file.
	maxExpansion = 64 << 20
)

// A Document is one non-empty document of a file.
type Document struct {
	// JSON is the content. From YAML it is as [catalog.CanonicalJSON] gives it.
	JSON  []byte
	Start catalog.Position
	// marks is sorted by offset. Without marks, JSON is the source, with its line breaks.
	marks []mark
	// base is the offset that the marks give the start of JSON, which may be a part of something larger.
	base int
	// members is set by [Document.Indexed].
	members []keyedDocument
}

// A mark says which line of the YAML the JSON came from, starting at an offset.
type mark struct {
	offset, line int
	// written is the text of a scalar that is not a string.
	written string
}

// markAt returns the mark that covers an offset.
func (d *Document) markAt(offset int) mark {
	if d.marks == nil {
		return mark{line: d.Start.Line + bytes.Count(d.JSON[:offset], newline)}
	}
	return d.marks[d.firstMarkAfter(offset)-1]
}

// firstMarkAfter returns the index of the first mark beyond an offset.
func (d *Document) firstMarkAfter(offset int) int {
	return sort.Search(len(d.marks), func(i int) bool { return d.marks[i].offset > d.base+offset })
}

func (d *Document) positionAt(offset int) catalog.Position {
	return catalog.Position{File: d.Start.File, Line: d.markAt(offset).line}
}

// Fault returns the findings that an error of this package carries, and
// otherwise makes one about the file.
func Fault(file string, err error) catalog.Findings {
	if known, ok := errors.AsType[*catalog.FindingsError](err); ok {
		return known.Findings
	}

	// The finding names the file already.
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return catalog.Findings{{
		Severity: catalog.Error,
		Position: catalog.Position{File: file},
		Fault:    err.Error(),
	}}
}

func faultAt(file string, line int, fault, fix string) error {
	findings := catalog.Findings{{
		Severity: catalog.Error,
		Position: catalog.Position{File: file, Line: line},
		Fault:    fault,
		Fix:      fix,
	}}
	return findings.Err()
}
