package indexbuilder

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/indexbuilder/internal/template"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// A pendingTemplate has had its bundles read. It is expanded once their form has been chosen.
type pendingTemplate struct {
	template.Template
	// catalog is its place among the loader's catalogs, and members that of each reference among the members.
	catalog int
	members map[string]int
}

// readTemplateFile reads the template that is the first of a file's documents, as opm does.
func (l *loader) readTemplateFile(ctx context.Context, documents []*yamldoc.Document) error {
	for _, d := range documents[1:] {
		l.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: d.Start,
			Fault:    "skipping this document, since a template's file has only one",
			Fix:      "move it into the template, or to a file of its own that you name as another source",
		})
	}
	return l.readTemplate(ctx, template.Template{Document: documents[0]})
}

func (l *loader) readTemplate(ctx context.Context, t template.Template) error {
	references := t.References()
	members, err := parallel.Map(ctx, references, func(r template.Reference) (graph.Member, error) {
		return l.readReference(ctx, r)
	})
	if err != nil {
		return err
	}

	pending := pendingTemplate{Template: t, catalog: len(l.catalogs), members: map[string]int{}}
	for i, m := range members {
		if m.Bundle != nil && !m.Broken {
			m.InTemplate = true
			pending.members[references[i].Name] = len(l.members)
			l.members = append(l.members, m)
		}
	}
	l.templates = append(l.templates, pending)
	l.addCatalog(catalog.New(nil))
	return nil
}

// readReference returns a member with no bundle, or a broken one, if it has reported why.
func (l *loader) readReference(ctx context.Context, r template.Reference) (graph.Member, error) {
	dir := r.Name
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(filepath.Dir(r.At.File), dir)
	}
	_, errDir := os.Stat(filepath.Join(dir, "manifests"))
	reject := func(fault, fix string) (graph.Member, error) {
		l.report(catalog.Finding{Severity: catalog.Error, Position: r.At, Fault: fault, Fix: fix})
		return graph.Member{}, nil
	}

	switch {
	case r.IsPath() && errDir != nil:
		return reject(dir+" is no bundle's directory", "give its path from the template's own directory")
	case r.IsPath():
		b, findings := l.reader.Read(os.DirFS(dir), dir)
		l.report(findings...)
		return graph.Member{Bundle: b}, nil
	case errDir == nil:
		return reject(r.Name+" could be an image, or the directory of that name", "for the directory, write ./"+r.Name)
	}

	image, err := l.registry.Image(ctx, r.Name)
	if err != nil {
		return graph.Member{}, fmt.Errorf("%s: %w", r.At, err)
	}
	return l.readBundleImage(ctx, image, imageScheme+r.Name, r.Name)
}

func (l *loader) expandTemplates(ctx context.Context) {
	for _, t := range l.templates {
		c, findings := t.Expand(ctx, l.bundlesOf(t))
		l.catalogs[t.catalog] = c
		l.report(findings...)
	}
}

func (l *loader) bundlesOf(t pendingTemplate) template.Bundles {
	bundles := template.Bundles{}
	for reference, i := range t.members {
		bundles[reference] = template.Bundle{Bundle: l.members[i].Bundle, Stored: l.members[i].Stored}
	}
	return bundles
}
