package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A kindPage shows how to write a resource of one kind: its examples, and one level of its fields.
type kindPage struct {
	subject
	Schema   *catalogv1.Schema
	Examples []*catalogv1.Example
	// Description is the schema's, or else the author's words about the kind.
	Description string
	// Path is that of the field whose inside is shown. It is empty for the whole kind.
	Path string
	// Trail leads back, from the package down to the parent of what is shown.
	Trail  []link
	Fields []fieldRow
	// IsAbridged is set if the catalog has only the top of the schema.
	IsAbridged bool
	// Providers leads to the packages that provide the kind.
	Providers string
}

type fieldRow struct {
	*catalogv1.Field
	Name link
}

func (p pages) serveKind(ctx context.Context, w http.ResponseWriter, about subject, at address) error {
	name, err := bundleName(about.Package, at)
	if err != nil {
		return err
	}
	b, err := p.service.GetBundle(ctx, &catalogv1.GetBundleRequest{
		Package:   at.name,
		Bundle:    name,
		Explain:   at.api,
		FieldPath: at.fields,
		Brief:     true,
	})
	if err != nil {
		return err
	}

	api := b.GetSchema().GetApi()
	about.Title = api.GetKind() + " · " + b.GetDisplayName()
	about.Bundle = b
	page := &kindPage{
		subject:     about,
		Schema:      b.GetSchema(),
		Description: b.GetSchema().GetDescription(),
		Path:        strings.Join(at.fields, "."),
		Trail:       trail(b, at),
		IsAbridged:  b.GetEvidence() == catalogv1.Evidence_EVIDENCE_SUMMARY,
		Providers:   about.Root + gridLink(nil, "api", api.GetGroup()+"/"+api.GetKind()),
	}
	if len(at.fields) == 0 {
		page.Examples = describe.ExamplesOf(b, api.GetGroup(), api.GetKind())
	}
	for _, provided := range b.GetProvidedApis() {
		isShown := provided.GetGroup() == api.GetGroup() && provided.GetKind() == api.GetKind()
		if isShown && page.Description == "" && len(at.fields) == 0 {
			page.Description = provided.GetDescription()
		}
	}
	for _, field := range b.GetSchema().GetFields() {
		page.Fields = append(page.Fields, newFieldRow(field, at))
	}
	render(w, http.StatusOK, "kind.html", page)
	return nil
}

func newFieldRow(field *catalogv1.Field, at address) fieldRow {
	row := fieldRow{Field: field, Name: link{Text: strings.Join(field.GetPath()[len(at.fields):], ".")}}
	// The fields of spec are on the kind's page already.
	if field.GetHasFields() && !slices.Equal(field.GetPath(), []string{"spec"}) {
		at.fields = field.GetPath()
		row.Name.To = at.link()
	}
	return row
}

func trail(b *catalogv1.Bundle, at address) []link {
	top := address{name: at.name, channel: at.channel, version: at.version}
	links := []link{{Text: b.GetDisplayName() + " " + describe.VersionName(b), To: top.link() + "#apis"}}
	names := append([]string{b.GetSchema().GetApi().GetKind()}, at.fields...)
	for depth := range at.fields {
		above := at
		above.fields = at.fields[:depth]
		links = append(links, link{Text: names[depth], To: above.link()})
	}
	return links
}
