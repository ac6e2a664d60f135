package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A subject is the version of a package that a page is about.
type subject struct {
	frame
	Package *catalogv1.Package
	Bundle  *catalogv1.Bundle
}

// A packagePage shows one version of a package, in one of its channels.
type packagePage struct {
	subject
	Channel *catalogv1.Channel
	Graph   graph
	// Route leads to the channel's head. It is nil for the head itself.
	Route *catalogv1.UpgradePath
	// Compare leads to what changes on the way to the head or, for the head, since the version below it.
	Compare link
	// Pin pins the head, or undoes that. It is empty for any other version.
	Pin  link
	APIs []apiRow
	// OtherExamples are of kinds that the bundle does not provide.
	OtherExamples []*catalogv1.Example
	Categories    []link
}

// A link leads somewhere, unless To is empty.
type link struct{ Text, To string }

// errElsewhere means that a version exists, but not in the channel that was asked for.
var errElsewhere = errors.New("the version is in another channel")

func (p pages) servePackage(w http.ResponseWriter, r *http.Request) {
	at := readAddress(r.PathValue("package"), r.URL.Query())
	if strings.Contains(at.name, "@") {
		p.serveStray(w, r)
		return
	}
	f := frameFor(r)
	pkg, err := p.service.GetPackage(r.Context(), &catalogv1.GetPackageRequest{Package: at.name, Brief: true})
	if err != nil {
		renderError(w, f, err, p.similarPackages(r.Context(), f, at.name)...)
		return
	}

	about := subject{frame: f, Package: pkg}
	switch {
	case at.api != "":
		err = p.serveKind(r.Context(), w, about, at)
	case at.from != "":
		err = p.serveComparison(r.Context(), w, about, at)
	default:
		err = p.serveVersion(r.Context(), w, about, at)
	}
	if errors.Is(err, errElsewhere) {
		at.channel = ""
		redirect(w, at.link())
	} else if err != nil {
		renderError(w, f, err, alternatives(pkg, at)...)
	}
}

// bundleName returns the version that an address names, or else the head of its channel.
func bundleName(pkg *catalogv1.Package, at address) (string, error) {
	name := cmp.Or(at.channel, pkg.GetSummary().GetDefaultChannel())
	i := slices.IndexFunc(pkg.GetChannels(), func(c *catalogv1.ChannelSummary) bool { return c.GetName() == name })
	if i < 0 {
		return "", status.Errorf(codes.NotFound, "package %q has no channel %q", pkg.GetName(), name)
	}
	return cmp.Or(at.version, pkg.GetChannels()[i].GetHead()), nil
}

// hasVersion takes a version or a bundle's name.
func hasVersion(pkg *catalogv1.Package, version string) bool {
	return slices.ContainsFunc(pkg.GetVersions(), func(v *catalogv1.BundleVersion) bool {
		return v.GetBundle() == version || v.GetVersion() == strings.TrimPrefix(version, "v")
	})
}

func (p pages) serveVersion(ctx context.Context, w http.ResponseWriter, about subject, at address) error {
	name, err := bundleName(about.Package, at)
	if err != nil {
		return err
	}
	request := &catalogv1.GetBundleRequest{Package: at.name, Bundle: name, Channel: at.channel, Pinned: at.pinned}
	b, err := p.service.GetBundle(ctx, request)
	if status.Code(err) == codes.NotFound && at.channel != "" && hasVersion(about.Package, name) {
		return errElsewhere
	}
	if err != nil {
		return err
	}
	channel, err := p.service.GetChannel(ctx, &catalogv1.GetChannelRequest{Package: at.name, Channel: b.GetChannel()})
	if err != nil {
		return err
	}

	about.Title = b.GetDisplayName()
	about.Bundle = b
	here := address{name: at.name, channel: channel.GetName(), version: b.GetName()}
	page := &packagePage{subject: about, Channel: channel, Categories: categoryLinks(about)}
	page.APIs, page.OtherExamples = apiRows(b, here)
	if b.GetName() == channel.GetHead() {
		page.Pin = pinLink(b, here, at.pinned)
	} else {
		request := &catalogv1.GetUpgradePathRequest{Package: at.name, Channel: here.channel, From: b.GetName()}
		page.Route, err = p.service.GetUpgradePath(ctx, request)
		if err != nil {
			return err
		}
	}
	page.Compare = compareLink(about.Package, channel, here)
	page.Graph = drawGraph(channel, b.GetName(), page.Route.GetHops())
	render(w, http.StatusOK, "package.html", page)
	return nil
}

// pinLink is empty for a head that is pinned either way, because a dependency is missing.
func pinLink(b *catalogv1.Bundle, here address, isPinned bool) link {
	if b.GetInstructions()[0].GetUnresolved() != "" {
		return link{}
	}
	here.pinned = !isPinned
	if isPinned {
		return link{Text: "Follow the channel instead", To: here.link() + "#install"}
	}
	return link{Text: "Pin this version", To: here.link() + "#install"}
}

// compareLink is empty for a package that has one version.
func compareLink(pkg *catalogv1.Package, channel *catalogv1.Channel, here address) link {
	if here.version != channel.GetHead() {
		here.from, here.version = here.version, channel.GetHead()
		return link{Text: "What changes on the way to the head", To: here.link()}
	}
	if entries := channel.GetEntries(); len(entries) > 1 {
		here.from = entries[1].GetBundle()
		return link{Text: "What has changed since " + describe.VersionName(entries[1]), To: here.link()}
	}
	for _, other := range pkg.GetVersions() {
		if other.GetBundle() != here.version {
			here.from = other.GetBundle()
			return link{Text: "What differs from " + describe.VersionName(other), To: here.link()}
		}
	}
	return link{}
}

// categoryLinks leaves as text a category that the package has left, which may have no package now.
func categoryLinks(about subject) []link {
	return wire.Map(about.Bundle.GetCategories(), func(category string) link {
		if !slices.Contains(about.Package.GetSummary().GetCategories(), category) {
			return link{Text: category}
		}
		return link{Text: category, To: about.Root + gridLink(nil, "category", category)}
	})
}

// An apiRow is a kind, with a link to its page.
type apiRow struct {
	*catalogv1.ProvidedApi
	Link string
	// Example is its first one, if there is room for it.
	Example string
}

// apiRows also returns the examples that belong to no row.
func apiRows(b *catalogv1.Bundle, here address) (rows []apiRow, others []*catalogv1.Example) {
	// Some packages have megabytes of examples. Each kind's own page has all of its.
	room := 32 << 10
	others = slices.Clone(b.GetExamples())
	for _, api := range b.GetProvidedApis() {
		here.api = api.GetGroup() + "/" + api.GetKind()
		row := apiRow{ProvidedApi: api, Link: here.link()}
		examples := describe.ExamplesOf(b, api.GetGroup(), api.GetKind())
		if len(examples) > 0 && len(examples[0].GetYaml()) <= room {
			row.Example = examples[0].GetYaml()
			room -= len(row.Example)
		}
		rows = append(rows, row)
		others = slices.DeleteFunc(others, func(e *catalogv1.Example) bool { return slices.Contains(examples, e) })
	}
	return rows, others
}

// A ruleRow is worded here, since a template is slow to call functions and a bundle may have hundreds of rules.
type ruleRow struct{ Resources, Groups, Verbs, Caution, Severity string }

func ruleRows(rules []*catalogv1.Rule) []ruleRow {
	return wire.Map(rules, func(r *catalogv1.Rule) ruleRow {
		return ruleRow{
			Resources: describe.Resources(r),
			Groups:    describe.Groups(r.GetApiGroups()),
			Verbs:     strings.Join(r.GetVerbs(), ", "),
			Caution:   r.GetCaution(),
			Severity:  describe.SeverityName(r.GetSeverity()),
		}
	})
}
