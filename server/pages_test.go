package server_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	pb "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const anyVault = `{"any":{"constraints":[{"package":{"packageName":"vault","versionRange":">0.0.0"}}]}}`

const town = `
bank/stable 1.0.0 provides=Vault modes=OwnNamespace
bank/stable 1.5.0 modes=OwnNamespace
bank/stable 2.0.0 replaces=1.0.0 skips=1.5.0 provides=Policy modes=OwnNamespace
bank/old 0.1.0 label=safe
vault/stable 1.0.0 modes=AllNamespaces
shop/stable 1.0.0 needsAPI=Vault needsLabel=safe modes=AllNamespaces,OwnNamespace
till/stable 1.0.0 needs="bank >=2.0.0" modes=AllNamespaces,OwnNamespace
mall/stable 1.0.0 needs="bank >=2.0.0" modes=AllNamespaces
kiosk/stable 0.9.0
kiosk/stable 1.0.0 replaces=0.9.0 needs=absent
guard/stable 1.0.0 constraint=` + "`" + anyVault + "`" + `
spy/stable 1.0.0 modes=SingleNamespace
twin/stable 1.0.0+1
twin/stable 1.0.0+2 replaces=1.0.0+1
back/stable 2.0.0
back/stable 1.0.0 replaces=2.0.0
banned/stable 1.0.0 prohibited
kata/stable 1.0.0 runtimeClass=kata
odd/a;b'c 1.0.0`

func getBundle(s site, name, version string) *pb.Bundle {
	s.Helper()
	b, _ := ask(s, "GetBundle", service.GetBundle,
		&pb.GetBundleRequest{Package: name, Bundle: version},
		"GET /v1/packages/"+name+"/bundles/"+version)
	return b
}

func TestDependenciesLeadBothWays(t *testing.T) {
	s := newSite(t, catalogtest.Parse(town))
	name := func(r *pb.Relative) string { return fmt.Sprint(r.GetBundle(), r.GetNeeds()) }
	providers := func(r *pb.Requirement) []string { return wire.Map(r.GetProviders(), name) }

	expect(t, "shop", wire.Map(getBundle(s, "shop", "1.0.0").GetRequirements(), providers),
		"[[bank.v1.0.0[]] [bank.v0.1.0[]]]")
	expect(t, "kiosk", wire.Map(getBundle(s, "kiosk", "1.0.0").GetRequirements(), providers), "[[]]")
	expect(t, "bank", wire.Map(getBundle(s, "bank", "2.0.0").GetDependents(), name),
		`[mall.v1.0.0[bank >=2.0.0] shop.v1.0.0[the API example.com/v1 Vault the label "safe"] `+
			`till.v1.0.0[bank >=2.0.0]]`)
	expect(t, "vault", wire.Map(getBundle(s, "vault", "1.0.0").GetDependents(), name),
		"[guard.v1.0.0[any of (vault >0.0.0)]]")
}

func TestInstructionsSuitTheirInstaller(t *testing.T) {
	const chandler, olm, extension, command = 0, 1, 2, 3
	s := newSite(t, catalogtest.Parse(town))
	for _, c := range []struct {
		bundle    string
		installer int
		// want is a pattern for the text, the notes and the warning.
		want string
	}{
		{"vault 1.0.0", chandler, `^apiVersion: \S+\nkind: Subscription.*namespace: operators.*Namespace: olm\n\[Set`},
		{"bank 2.0.0", chandler, `kind: Namespace.*targetNamespaces:\n  - bank\n.*namespace: bank`},
		{"bank 1.5.0", chandler, `version: 1.5.0\n.*Stock OLM ignores`},
		{"bank 1.5.0", olm, `Approval: Manual.*startingCSV: bank.v1.5.0\n\[`},
		{"bank 1.5.0", extension, `watchNamespace: bank\n.*version: 1.5.0\n`},
		{"bank 0.1.0", command, `^chandler install bank -n operators --channel old\n`},
		{"spy 1.0.0", olm, `name: spy-watched.*targetNamespaces:\n  - spy-watched`},
		{"spy 1.0.0", command, `^\[It needs an OperatorGroup`},
		{"till 1.0.0", olm, `targetNamespaces:\n  - till\n.*What it needs cannot watch all`},
		{"till 1.0.0", extension, `^\[OLM v1 refuses a bundle that has dependencies`},
		{"mall 1.0.0", chandler, `name: mall\n---\napiVersion: \S+\nkind: Subscription.*no OperatorGroup`},
		{"mall 1.0.0", olm, `^\[Stock OLM would install what it needs beside it`},
		{"kiosk 1.0.0", chandler, `version: 1.0.0\n.*cannot install kiosk.*absent`},
		{"twin 1.0.0+1", chandler, `startingCSV: twin.v1.0.0\+1\n`},
		{"twin 1.0.0+1", extension, `^\[OLM v1 cannot tell`},
		{"twin 1.0.0+1", command, `^\[The command would take another`},
		{"back 1.0.0", extension, `version: 1.0.0\n.*would not take the channel's head`},
		{"banned 1.0.0", chandler, `^\[The catalog marks this version olm.deprecated`},
		{"kata 1.0.0", olm, `^\[Stock OLM installs only operators`},
		{"odd 1.0.0", command, `--channel 'a;b'\\''c'\n`},
	} {
		name, version, _ := strings.Cut(c.bundle, " ")
		offered := getBundle(s, name, version).GetInstructions()[c.installer]
		got := fmt.Sprint(offered.GetText(), offered.GetNotes(), offered.GetUnresolved())
		if !regexp.MustCompile("(?s)" + c.want).MatchString(got) {
			t.Errorf("%s, %s: want %s in:\n%s", c.bundle, offered.GetInstaller(), c.want, got)
		}
	}
}

func TestBundleRequestsAreChecked(t *testing.T) {
	s := newSite(t, catalogtest.Parse(town))
	const bank = "GET /v1/packages/bank/bundles/0.1.0?"
	for query, want := range map[string]string{
		"channel=stable": `it is in channel \"old\"`,
		"explain=Vault":  `kind \"Vault\" not found`,
		"fieldPath=spec": "field_path needs explain",
		"explain=Vault" + strings.Repeat("&fieldPath=a", 33): "more than 32 names",
	} {
		if got := s.fetch(bank + query); got.code == http.StatusOK || !strings.Contains(got.body, want) {
			t.Errorf("%s: got %d %s, want %s", query, got.code, got.body, want)
		}
	}
}

func TestSearchSaysWhatMatched(t *testing.T) {
	s := newSite(t, catalogtest.Parse(town))
	for query, want := range map[string]string{
		"Vault":                "[bank: provides Vault (example.com) in version 1.0.0 vault: matches its name]",
		"policies.example.com": "[bank: provides Policy (example.com)]",
		"example.com/v1":       "[bank: provides Policy (example.com)]",
		"ki-osk":               "[kiosk: matches its name]",
		"Polixy":               "[bank: provides Policy (example.com)]",
		"runtime":              "[kata: is of the kind runtime class]",
	} {
		found, _ := search(s, &pb.ListPackagesRequest{Query: query}, "query="+query)
		line := func(m *pb.Match) string { return m.GetPackage() + ": " + m.GetText() }
		expect(t, query, wire.Map(found.GetMatches(), line), want)
	}

	const runtimeClass = pb.PackageKind_PACKAGE_KIND_RUNTIME_CLASS
	request := &pb.ListPackagesRequest{Query: "k", Kind: runtimeClass}
	found, _ := search(s, request, "query=k&kind="+runtimeClass.String())
	counts := wire.Map(found.GetKinds(), (*pb.KindCount).GetPackageCount)
	expect(t, "the counts follow the query, and ignore their own filter", counts, "[1 1]")
}

var meantLink = regexp.MustCompile(`class="meant"[^>]*><li><a href="([^"]*)"`)

// The site is mounted below a prefix, which no redirect or link may leave.
func TestStrayAddressesLeadToWhatWasMeant(t *testing.T) {
	s := newSite(t, catalogtest.Parse(town))
	for path, want := range map[string]string{
		"/packages":                                 "200 /",
		"/packages/?query=bank":                     "200 /?query=bank",
		"/bank":                                     "200 /packages/bank",
		"/packages/bank/?channel=old":               "200 /packages/bank?channel=old",
		"/packages/bank/old":                        "200 /packages/bank?channel=old",
		"/packages/bank@1.0.0":                      "200 /packages/bank?version=1.0.0",
		"/operator/bank/stable/bank.v1.0.0":         "200 /packages/bank?channel=stable&version=bank.v1.0.0",
		"/packages/bank?channel=old&version=v1.0.0": "200 /packages/bank?version=v1.0.0",
		"/packages/bannk":                           "404 /packages/bank",
		"/packages/Bank/1.0.0/":                     "404 /packages/bank",
		"/packages/bank/olde":                       "404 /packages/bank?channel=old",
		"/packages/bank/1.5.1":                      "404 /packages/bank?version=1.5.0",
		"/packages/bank?from=1.5.1":                 "404 /packages/bank?version=1.5.0",
		"/packages/bank?api=Nothing":                "404 /packages/bank",
		"/?query=bank&page=stale":                   "400 /?query=bank",
		"/packages/%2F%2Fother.example/x":           "404 /packages/%2F%2Fother.example/x",
	} {
		response, err := http.Get(s.url + path)
		s.check(err)
		response.Body.Close()
		at := response.Request.URL
		if match := meantLink.FindStringSubmatch(s.fetch("GET " + path).body); match != nil {
			at, err = at.Parse(html.UnescapeString(match[1]))
			s.check(err)
		}
		expect(t, path, fmt.Sprint(response.StatusCode, " ", strings.TrimPrefix(at.String(), s.url)), want)
	}
}

func TestTheGraphLabelsAJumpAndMarksTheRoute(t *testing.T) {
	page := newSite(t, catalogtest.Parse(town)).fetch("GET /packages/bank?version=1.0.0").body
	for _, want := range []string{"1.0.0</a> <small>→ 2.0.0 by replaces", "to the head, 2.0.0, takes 1 upgrade<"} {
		if !strings.Contains(page, want) {
			t.Errorf("want %q in:\n%s", want, page)
		}
	}
	expect(t, "the rows on the route", strings.Count(page, `<li class="on-route">`), "2")
}

func TestReleasesOfOneVersionAreToldApart(t *testing.T) {
	c := catalogtest.Parse("mint/stable 1.0.0")
	p := c.Package("mint")
	identity := catalog.PackageVersion{PackageName: "mint", Version: "1.0.0", Release: "2"}
	rebuilt := &catalog.Bundle{
		Name:       "mint-v1.0.0-2",
		Package:    "mint",
		Version:    p.Bundles[0].Version,
		Release:    identity.Release,
		Image:      "registry.example/mint:1.0.0-2",
		Properties: []catalog.Property{catalog.NewProperty(catalog.TypePackage, identity)},
	}
	p.Bundles = append(p.Bundles, rebuilt)
	p.Channels[0].Entries = append(p.Channels[0].Entries, catalog.Entry{Name: rebuilt.Name, Replaces: "mint.v1.0.0"})
	s := newSite(t, catalog.New([]*catalog.Package{p}))

	for path, want := range map[string]string{
		"/packages/mint":                     `class="tag version">1.0.0 release 2<`,
		"/packages/mint?channel=stable":      `aria-current="true">1.0.0 release 2</a>`,
		"/packages/mint?version=mint.v1.0.0": "From 1.0.0 to the head, 1.0.0 release 2, takes",
		"/packages/mint?from=mint.v1.0.0":    "selected>1.0.0 release 2</option>",
	} {
		if page := s.fetch("GET " + path).body; !strings.Contains(page, want) {
			t.Errorf("%s: want %q in:\n%s", path, want, page)
		}
	}
}
