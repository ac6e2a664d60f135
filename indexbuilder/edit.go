package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder/internal/template"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// An Edit is one change to a file-based catalog or a template.
type Edit struct {
	change template.Change
	// changeSemver is for a semver template, which has no channels or deprecations of its own.
	changeSemver func(template.Editor) (template.Edited, error)
}

// Promotion adds the selected bundles to a channel, as [catalog.Catalog.Promote] does.
func Promotion(s catalog.Selector, channel string) Edit {
	return Edit{
		change: func(c *catalog.Catalog) (*catalog.Catalog, catalog.Findings, error) {
			promoted, err := c.Promote(s, channel)
			return promoted, nil, err
		},
		changeSemver: func(e template.Editor) (template.Edited, error) { return e.Promote(s, channel) },
	}
}

// Deprecation puts a message on what is selected, as [catalog.Catalog.Deprecate] does.
func Deprecation(s catalog.Selector, message string) Edit {
	return Edit{
		change: func(c *catalog.Catalog) (*catalog.Catalog, catalog.Findings, error) {
			deprecated, err := c.Deprecate(s, message)
			return deprecated, nil, err
		},
		changeSemver: func(template.Editor) (template.Edited, error) {
			return template.Edited{}, errors.New("a semver template has no place for deprecations; " +
				"deprecate it in the catalog's directory, where later builds keep that")
		},
	}
}

// Removal takes out what is selected, as [catalog.Catalog.Remove] does.
func Removal(s catalog.Selector) Edit {
	return Edit{
		change:       func(c *catalog.Catalog) (*catalog.Catalog, catalog.Findings, error) { return c.Remove(s) },
		changeSemver: func(e template.Editor) (template.Edited, error) { return e.Remove(s) },
	}
}

// A PlannedEdit has been worked out, and is not written yet.
type PlannedEdit struct {
	// Before and After are the catalog that the directory holds, or that the template stands for.
	Before, After *catalog.Catalog
	Findings      catalog.Findings

	write func(context.Context) error
}

// Write changes only the lines that it must. If it is killed, it has changed nothing, or the next run completes it.
// It fails if something else has changed the catalog or the template since [PlanEdit] read it,
// or if PlanEdit has failed.
func (p PlannedEdit) Write(ctx context.Context) error {
	if p.write == nil {
		return errors.New("an edit that could not be planned cannot be written")
	}
	return p.write(ctx)
}

// PlanEdit works out an edit of the directory of a file-based catalog, or of a template. Of the
// options it uses only those for reaching a template's images. With an error, it still returns the findings.
func PlanEdit(ctx context.Context, path string, edit Edit, options Options) (PlannedEdit, error) {
	// Anything that narrows what is read would be lost in writing it back.
	options = Options{CacheDir: options.CacheDir, Registry: options.Registry, Mirrors: options.Mirrors}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return planTemplateEdit(ctx, path, edit, options)
	}
	if err := atomicfile.Finish(path); err != nil {
		return PlannedEdit{}, err
	}
	if !fbc.IsDir(path) {
		const format = "%s is neither a template nor the directory of a file-based catalog; " +
			"make one with chandler build --fbc"
		return PlannedEdit{}, fmt.Errorf(format, path)
	}

	l, err := newLoader(options)
	if err != nil {
		return PlannedEdit{}, err
	}
	// Bundles that lie in the directory are no part of it.
	if err := l.readCatalogDir(ctx, path); err != nil {
		return PlannedEdit{}, err
	}
	before := l.check(l.merge())
	planned := PlannedEdit{Before: before, Findings: l.result.Findings.Sorted()}
	if err := planned.Findings.Err(); err != nil {
		return planned, err
	}

	after, findings, err := edit.change(before)
	planned.Findings = append(planned.Findings, findings...)
	if err != nil {
		return planned, err
	}
	planned.After = after
	snapshot, _ := l.result.snapshotOf(path)
	planned.write = func(ctx context.Context) error {
		ready := func() error { return checkUnchanged(ctx, path, snapshot, after) }
		return fbc.WriteDirWith(ctx, path, after, fbc.DirOptions{Like: path, Ready: ready})
	}
	return planned.validated()
}

// validated returns an edit that cannot be written, if its result is not valid.
func (p PlannedEdit) validated() (PlannedEdit, error) {
	err := p.After.Validate().Err()
	if err != nil {
		p.write = nil
	}
	if faults, ok := errors.AsType[*catalog.FindingsError](err); ok {
		p.Findings = append(p.Findings, faults.Findings...)
	}
	return p, err
}

func planTemplateEdit(ctx context.Context, path string, edit Edit, options Options) (PlannedEdit, error) {
	text, err := yamldoc.ReadFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		return PlannedEdit{}, fmt.Errorf("%s: %w", path, err)
	}
	l, err := newLoader(options)
	if err != nil {
		return PlannedEdit{}, err
	}
	before, err := l.load(ctx, []string{path})
	if err != nil {
		return PlannedEdit{}, err
	}
	planned := PlannedEdit{Before: before, Findings: l.result.Findings}
	if err := planned.Findings.Err(); err != nil {
		return planned, err
	}
	if len(l.templates) == 0 {
		return PlannedEdit{}, fmt.Errorf("%s is no template; to edit a file-based catalog, name its directory", path)
	}

	editor := template.Editor{Template: l.templates[0].Template, Text: text, Bundles: l.bundlesOf(l.templates[0])}
	edited, findings, err := edit.inTemplate(editor)
	planned.Findings = append(planned.Findings, findings...)
	if err != nil {
		return planned, err
	}
	after, findings := edited.Expand(ctx, editor.Bundles)
	if err := findings.Err(); err != nil {
		planned.Findings = findings
		return planned, err
	}
	planned.After, _ = after.Repair()
	planned.write = func(context.Context) error { return replaceUnchanged(path, text, edited.Text) }
	return planned.validated()
}

func (e Edit) inTemplate(editor template.Editor) (template.Edited, catalog.Findings, error) {
	if !editor.IsSemver() {
		return editor.ChangeEntries(e.change)
	}
	edited, err := e.changeSemver(editor)
	return edited, nil, err
}
