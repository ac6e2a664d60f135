package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/describe/instructions"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/plain"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

var errCannotTell = errors.New("this catalog's server cannot tell that; name its image or its files with --catalog")

// showInstructions keeps standard output for the text, so that it can be piped to kubectl.
func (s shower) showInstructions(b *catalogv1.Bundle) error {
	for _, offered := range b.GetInstructions() {
		if instructions.Name(offered.GetInstaller()) != s.install {
			continue
		}
		if offered.GetText() == "" {
			return errors.New(strings.Join(offered.GetNotes(), " "))
		}
		if s.asJSON {
			return printMessage(s.command.OutOrStdout(), offered)
		}
		printIndented(s.command.ErrOrStderr(), "warning: ", offered.GetUnresolved())
		printIndented(s.command.ErrOrStderr(), "note: ", offered.GetNotes()...)
		printIndented(s.command.OutOrStdout(), "", offered.GetText())
		return nil
	}
	return errCannotTell
}

func (s shower) showExamples(b *catalogv1.Bundle) error {
	if b.GetSchema() == nil {
		return errCannotTell
	}
	api := b.GetSchema().GetApi()
	texts := wire.Map(describe.ExamplesOf(b, api.GetGroup(), api.GetKind()), (*catalogv1.Example).GetYaml)
	if len(texts) == 0 && b.GetSchema().GetSkeleton() == "" {
		return fmt.Errorf("the catalog has neither an example of %s nor its CRD", api.GetKind())
	}
	if len(texts) == 0 {
		s.command.PrintErrln("note: the author gives no example; this has the required fields, for you to fill in")
		texts = []string{b.GetSchema().GetSkeleton()}
	}
	printIndented(s.command.OutOrStdout(), "", strings.Join(texts, "---\n"))
	return nil
}

func printSchema(w io.Writer, b *catalogv1.Bundle) error {
	schema := b.GetSchema()
	if schema == nil {
		return errCannotTell
	}
	api := schema.GetApi()
	if schema.GetCrd() == "" {
		return fmt.Errorf("the fields of %s are unknown, since the catalog has no CRD for it", api.GetKind())
	}

	printLines(w, "", fmt.Sprintf("%s (%s/%s)", api.GetKind(), api.GetGroup(), api.GetVersion()))
	printIndented(w, "", schema.GetDescription())
	for _, field := range schema.GetFields() {
		printIndented(w, "", "\n"+plain.Line(fieldLine(field)))
		printIndented(w, "  ", field.GetDescription())
	}
	if b.GetEvidence() == catalogv1.Evidence_EVIDENCE_SUMMARY {
		printIndented(w, "", "\nThis catalog keeps only the top fields, each with the start of its description.")
	}
	return nil
}

func fieldLine(field *catalogv1.Field) string {
	facts := []string{field.GetType()}
	if field.GetRequired() {
		facts = append(facts, "required")
	}
	if choices := field.GetChoices(); len(choices) > 0 {
		facts = append(facts, "one of "+strings.Join(choices, ", "))
	}
	if field.GetDefaultValue() != "" {
		facts = append(facts, "by default "+field.GetDefaultValue())
	}
	return strings.Join(field.GetPath(), ".") + " (" + strings.Join(facts, "; ") + ")"
}

func (s shower) showChanges(b *catalogv1.Bundle, channel string) error {
	// Only a server that gives instructions compares versions.
	if len(b.GetInstructions()) == 0 {
		return errCannotTell
	}
	route, err := s.service.GetUpgradePath(s.command.Context(), &catalogv1.GetUpgradePathRequest{
		Package:     b.GetPackage(),
		Channel:     channel,
		From:        s.since,
		To:          b.GetName(),
		WithChanges: true,
	})
	if err != nil {
		return err
	}
	w := s.command.OutOrStdout()
	if s.asJSON {
		return printMessage(w, route)
	}

	printLines(w, "", "From "+route.GetFrom()+" to "+route.GetTo())
	printRoute(w, s.since, route)
	if len(route.GetChanges()) == 0 {
		printIndented(w, "", "\nTheir permissions, CRDs, webhooks, install modes and images are the same.")
	}
	for _, topic := range describe.ByTopic(route.GetChanges()) {
		printSection(w, topic.Title, wire.Map(topic.Changes, changeLine)...)
	}
	return nil
}

func changeLine(change *catalogv1.Change) string {
	if change.GetCaution() {
		return "! " + change.GetText()
	}
	return "  " + change.GetText()
}
