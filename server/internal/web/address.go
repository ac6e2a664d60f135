package web

import (
	"net/http"
	"net/url"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// An address names one of a package's pages. Its empty fields stand for the defaults.
type address struct {
	name, channel string
	// version may also be a bundle's name.
	version string
	pinned  bool
	// api asks for the page of a kind, as "group/Kind", and fields for a part of its schema.
	api    string
	fields []string
	// from asks for the page that compares that version with this one.
	from string
}

func readAddress(name string, query url.Values) address {
	return address{
		name:    name,
		channel: query.Get("channel"),
		version: query.Get("version"),
		pinned:  query.Get("pin") != "",
		api:     query.Get("api"),
		fields:  describe.FieldPath(query["field"]),
		from:    query.Get("from"),
	}
}

// link leads to the page from any other in /packages/.
func (a address) link() string {
	query := url.Values{"field": a.fields}
	optional := []parameter{{"channel", a.channel}, {"version", a.version}, {"api", a.api}, {"from", a.from}}
	for _, p := range optional {
		if p.Value != "" {
			query.Set(p.Name, p.Value)
		}
	}
	if a.pinned {
		query.Set("pin", "1")
	}

	if encoded := query.Encode(); encoded != "" {
		return url.PathEscape(a.name) + "?" + encoded
	}
	return url.PathEscape(a.name)
}

// relativeLink leads to the version of another package that takes part in a dependency.
func relativeLink(r *catalogv1.Relative) string {
	if r.GetDefaultHead() {
		return address{name: r.GetPackage()}.link()
	}
	return address{name: r.GetPackage(), version: r.GetBundle()}.link()
}

// redirect keeps the location relative, unlike [http.Redirect], so that it works wherever the pages are mounted.
func redirect(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusFound)
}
