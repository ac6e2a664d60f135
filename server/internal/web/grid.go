package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const pageSize = 60

// filterNames are the parameters that narrow a search.
var filterNames = []string{"kind", "category", "api"}

// A gridPage is one page of a search.
type gridPage struct {
	frame
	Found             *catalogv1.ListPackagesResponse
	Cards             []card
	Kinds, Categories []filter
	// Active are the filters that are on.
	Active []filter
	// Respelt links to the search for the suggested query.
	Respelt string
	pager
}

// A pager says where a page is among the results. Previous and Next are links, or empty.
type pager struct {
	Previous, Next          string
	Page, Pages             int32
	FirstResult, LastResult int32
}

type card struct {
	*catalogv1.PackageSummary
	// Link leads to the version that matched, and Match says why it did.
	Link, Match string
}

func (p pages) serveGrid(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	f := frameFor(r)
	f.Title = cmp.Or(query.Get("query"), "Packages")
	f.Query = query.Get("query")
	page, err := p.gridPage(r.Context(), f, query)
	if err != nil && query.Has("page") {
		renderError(w, f, err, link{Text: "The first page of this search", To: gridLink(query, "page", "")})
		return
	}
	if err != nil {
		renderError(w, f, err)
		return
	}
	render(w, http.StatusOK, "grid.html", page)
}

func (p pages) gridPage(ctx context.Context, f frame, query url.Values) (*gridPage, error) {
	kind, known := describe.ParseKind(query.Get("kind"))
	if !known {
		return nil, status.Errorf(codes.InvalidArgument, "there is no kind of package called %q", query.Get("kind"))
	}
	found, err := p.service.ListPackages(ctx, &catalogv1.ListPackagesRequest{
		Query:     query.Get("query"),
		Kind:      kind,
		Category:  query.Get("category"),
		Api:       query.Get("api"),
		PageSize:  pageSize,
		PageToken: query.Get("page"),
	})
	if err != nil {
		return nil, err
	}

	page := &gridPage{
		frame:   f,
		Found:   found,
		Cards:   cards(found),
		Respelt: gridLink(query, "query", found.GetSuggestedQuery()),
		pager:   newPager(query, found),
	}
	for _, k := range found.GetKinds() {
		offered := newFilter(query, "kind", describe.KindName(k.GetKind()), k.GetPackageCount())
		// A kind has several spellings.
		if k.GetKind() == kind {
			offered.On = true
			offered.Link = gridLink(query, "kind", "")
		}
		page.Kinds = append(page.Kinds, offered)
	}
	for _, c := range found.GetCategories() {
		page.Categories = append(page.Categories, newFilter(query, "category", c.GetCategory(), c.GetPackageCount()))
	}
	for _, name := range filterNames {
		if value := query.Get(name); value != "" {
			page.Filters = append(page.Filters, parameter{Name: name, Value: value})
			page.Active = append(page.Active, filter{Name: name + ": " + value, Link: gridLink(query, name, "")})
		}
	}
	return page, nil
}

func cards(found *catalogv1.ListPackagesResponse) []card {
	all := make([]card, len(found.GetPackages()))
	for i, summary := range found.GetPackages() {
		var match *catalogv1.Match
		if i < len(found.GetMatches()) {
			match = found.GetMatches()[i]
		}
		all[i] = card{
			PackageSummary: summary,
			Link:           "packages/" + address{name: summary.GetName(), version: match.GetBundle()}.link(),
			Match:          match.GetText(),
		}
	}
	return all
}

func newPager(query url.Values, found *catalogv1.ListPackagesResponse) pager {
	p := pager{
		Page:        found.GetOffset()/pageSize + 1,
		Pages:       (found.GetTotalSize() + pageSize - 1) / pageSize,
		FirstResult: found.GetOffset() + 1,
		LastResult:  found.GetOffset() + int32(len(found.GetPackages())),
	}
	if token := found.GetPreviousPageToken(); token != "" {
		p.Previous = gridLink(query, "page", token)
	}
	if token := found.GetNextPageToken(); token != "" {
		p.Next = gridLink(query, "page", token)
	}
	return p
}

// A filter is a link that turns one condition on, or off again.
type filter struct {
	Name, Link string
	Count      int32
	On         bool
}

func newFilter(query url.Values, name, value string, count int32) filter {
	f := filter{
		Name:  value,
		Count: count,
		On:    strings.EqualFold(query.Get(name), value),
	}
	if f.On {
		f.Link = gridLink(query, name, "")
	} else {
		f.Link = gridLink(query, name, value)
	}
	return f
}

// gridLink returns the grid's address with one parameter changed, or dropped for
// an empty value. It starts from the first page, unless that parameter is the page.
func gridLink(query url.Values, name, value string) string {
	changed := url.Values{}
	for _, kept := range append([]string{"query"}, filterNames...) {
		if kept != name && query.Get(kept) != "" {
			changed.Set(kept, query.Get(kept))
		}
	}
	if value != "" {
		changed.Set(name, value)
	}
	return "./?" + changed.Encode()
}
