package web

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/spelling"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// maxSuggestions is for packages and for versions. Every channel is offered.
const maxSuggestions = 5

type errorPage struct {
	frame
	Message string
	// Meant leads to what the reader may have wanted.
	Meant []link
}

func renderError(w http.ResponseWriter, f frame, err error, meant ...link) {
	s := status.Convert(err)
	code := runtime.HTTPStatusFromCode(s.Code())
	f.Title = http.StatusText(code)
	message := s.Message()
	// A link takes the place of a hint in words that names the same.
	fault, hint, _ := strings.Cut(message, "; did you mean ")
	suggested := strings.Trim(hint, `"?`)
	leadsThere := func(l link) bool { return l.Text == suggested || strings.HasSuffix(l.Text, " "+suggested) }
	if slices.ContainsFunc(meant, leadsThere) {
		message = fault
	}
	render(w, code, "error.html", errorPage{frame: f, Message: message, Meant: meant})
}

// serveStray answers any address that has no route. It reads one such as /packages/NAME/CHANNEL/VERSION,
// or /NAME@VERSION, as a person would, and redirects to that page.
func (p pages) serveStray(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, http.StatusText(http.StatusMethodNotAllowed), http.StatusMethodNotAllowed)
		return
	}
	f := frameFor(r)
	parts := strings.FieldsFunc(r.URL.Path, func(c rune) bool { return c == '/' || c == '@' })
	// OperatorHub.io has its packages below /operator.
	if len(parts) > 0 && slices.Contains([]string{"packages", "package", "operator", "index.html"}, parts[0]) {
		parts = parts[1:]
	}
	if len(parts) == 0 {
		redirect(w, strings.TrimSuffix(f.Root+"?"+r.URL.Query().Encode(), "?"))
		return
	}

	pkg, err := p.service.GetPackage(r.Context(), &catalogv1.GetPackageRequest{Package: parts[0], Brief: true})
	if status.Code(err) == codes.NotFound {
		err = status.Errorf(codes.NotFound, "there is no page at %s", r.URL.Path)
	}
	if err != nil {
		renderError(w, f, err, p.similarPackages(r.Context(), f, parts[0])...)
		return
	}
	redirect(w, f.Root+"packages/"+strayAddress(pkg, parts[1:], r.URL.Query()).link())
}

// strayAddress takes the last part for a version if it looks like one, and the rest for a channel.
func strayAddress(pkg *catalogv1.Package, parts []string, query url.Values) address {
	at := readAddress(pkg.GetName(), query)
	if len(parts) == 0 {
		return at
	}
	last := parts[len(parts)-1]
	isChannel := slices.Contains(channelNames(pkg), strings.Join(parts, "/"))
	if !isChannel && (hasVersion(pkg, last) || strings.Count(last, ".") >= 2) {
		at.version = last
		parts = parts[:len(parts)-1]
	}
	if len(parts) > 0 {
		at.channel = strings.Join(parts, "/")
	}
	return at
}

func channelNames(pkg *catalogv1.Package) []string {
	return wire.Map(pkg.GetChannels(), (*catalogv1.ChannelSummary).GetName)
}

// similarPackages leads to what a search for a name finds.
func (p pages) similarPackages(ctx context.Context, f frame, name string) []link {
	// A search that fails gives no suggestion.
	found, _ := p.service.ListPackages(ctx, &catalogv1.ListPackagesRequest{Query: name, PageSize: maxSuggestions})
	return wire.Map(found.GetPackages(), func(s *catalogv1.PackageSummary) link {
		return link{Text: s.GetName(), To: f.Root + "packages/" + address{name: s.GetName()}.link()}
	})
}

// alternatives leads to the pages of a package that are nearest to one that does not exist.
func alternatives(pkg *catalogv1.Package, at address) []link {
	var links []link
	add := func(text string, to address) {
		to.name = pkg.GetName()
		links = append(links, link{Text: pkg.GetName() + text, To: to.link()})
	}

	missing := at.version
	if at.from != "" && !hasVersion(pkg, at.from) {
		missing = at.from
	}
	switch {
	case at.channel != "" && !slices.Contains(channelNames(pkg), at.channel):
		for _, channel := range spelling.ByNearness(at.channel, channelNames(pkg)...) {
			add(", channel "+channel, address{channel: channel})
		}
	case missing != "" && !hasVersion(pkg, missing):
		versions := wire.Map(pkg.GetVersions(), (*catalogv1.BundleVersion).GetVersion)
		nearest := spelling.ByNearness(strings.TrimPrefix(missing, pkg.GetName()+".v"), slices.Compact(versions)...)
		for _, version := range nearest[:min(len(nearest), maxSuggestions)] {
			add(" "+version, address{version: version})
		}
	case len(at.fields) > 0:
		add(", "+at.api, address{channel: at.channel, version: at.version, api: at.api})
	}
	add("", address{})
	return links
}
