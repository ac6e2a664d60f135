package manual

import (
	"go/ast"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/chandler-dev/chandler/internal/testing/reference"
)

// A condition is read from a block of constants, which are its reasons.
type condition struct {
	name, meaning string
	reasons       []reason
}

type reason struct{ name, meaning string }

// reasonsComment captures a condition, the kind that has it, and its meaning.
var reasonsComment = regexp.MustCompile(`(?s)^The reasons of (\w+) on a (\w+)\. (.+)`)

func TestReferenceOfConditions(t *testing.T) {
	byKind := conditionsByKind(t)
	page := reference.NewPage("Conditions", "the comments on each condition's reasons in reconciler")
	page.Paragraph("These are in an object's `status.conditions`. A condition's message has the details,",
		"and `chandler status` names the first thing that is wrong with an install.")

	for _, kind := range kinds {
		page.Paragraph("## " + kind)
		if kind == "ClusterExtension" {
			page.Paragraph("It also has the conditions of [a Subscription](#subscription), among them `Ready`,",
				"which waits for pods. `CatalogSourcesUnhealthy` is present only while it is true.")
		}
		for _, c := range byKind[kind] {
			page.Paragraph("### " + kind + " " + c.name)
			page.Paragraph(c.meaning)
			page.Table("Reason", "Meaning")
			for _, r := range c.reasons {
				page.Row(reference.Code(r.name), r.meaning)
			}
		}
		delete(byKind, kind)
	}
	for kind := range byKind {
		t.Errorf("the kind %s has conditions, and the reference does not list it", kind)
	}
	checkPage(t, page, "conditions.md")
}

func conditionsByKind(t *testing.T) map[string][]condition {
	byKind := map[string][]condition{}
	for _, file := range parseProduct(t, "reconciler") {
		for _, declaration := range file.Decls {
			block, isBlock := declaration.(*ast.GenDecl)
			if !isBlock {
				continue
			}
			match := reasonsComment.FindStringSubmatch(block.Doc.Text())
			if match == nil {
				continue
			}
			found := condition{name: match[1], meaning: strings.TrimSpace(match[3]), reasons: reasonsIn(t, block)}
			byKind[match[2]] = append(byKind[match[2]], found)
		}
	}
	return byKind
}

func reasonsIn(t *testing.T, block *ast.GenDecl) []reason {
	var reasons []reason
	for _, spec := range block.Specs {
		constant := spec.(*ast.ValueSpec)
		opening := constant.Names[0].Name + " means that "
		meaning, hasOpening := strings.CutPrefix(constant.Doc.Text(), opening)
		if !hasOpening {
			t.Fatalf("the comment of a reason has to begin %q", opening)
		}
		sentence := []rune(strings.TrimSpace(meaning))
		sentence[0] = unicode.ToUpper(sentence[0])
		reasons = append(reasons, reason{name: stringsIn(constant.Values...)[0], meaning: string(sentence)})
	}
	return reasons
}

// A reason that is written in place would be missing from the reference.
func TestEachReasonIsAConstant(t *testing.T) {
	// Each method of kube.Conditions ends with a reason and a message.
	arguments := map[string]int{"Set": 4, "SetUnknown": 3, "Flag": 3}
	for _, c := range callsIn(parseProduct(t, "reconciler")...) {
		count, setsCondition := arguments[c.name]
		if !setsCondition || len(c.Args) != count {
			continue
		}
		literal := strings.Join(stringsIn(c.Args[count-2]), "")
		if literal != "" {
			t.Errorf("declare the reason %q beside the others of its condition", literal)
		}
	}
}
