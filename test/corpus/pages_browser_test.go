//go:build corpus

package corpus

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chandler-dev/chandler/test/internal/browser"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A visit is a person at the pages of the corpus.
type visit struct {
	browser.Tab
	published, inline string
}

func TestThePagesInABrowser(t *testing.T) {
	t.Parallel()
	published := browser.Serve(t, fixture.PublishedDB(t))
	inline := browser.Serve(t, fixture.InlineDB(t))
	tab := browser.Start(t)
	for name, scenario := range map[string]func(visit){
		"summary":    seesPermissionsAndWebhooksOfAPublishedBundle,
		"examples":   copiesAnExampleAndReadsItsFields,
		"access":     seesTheWorstAccessFirst,
		"webhooks":   seesWhatAWebhookIntercepts,
		"images":     seesImagesFromVariables,
		"upgrades":   followsARouteAndComparesVersions,
		"providers":  findsAProviderOutsideTheDefaultHead,
		"search":     searchesForKindsAndNearSpellings,
		"filters":    combinesFiltersAndSearch,
		"installers": choosesAnInstaller,
		"addresses":  isLedToWhatWasMeant,
		"selection":  seesWhatIsSelected,
		"keyboard":   tabsPastLongLists,
		"cards":      readsCardsKindsAndPages,
	} {
		tab.OnEachScreen(name, func(tab browser.Tab) { scenario(visit{tab, published, inline}) })
	}
}

func (v visit) open(site, path string) {
	v.Helper()
	if status := v.Open(site + path); status != http.StatusOK {
		v.Fatalf("%s has the status %d", path, status)
	}
}

// auditIfFull is for a page that differs little from one that is always audited.
func (v visit) auditIfFull(name string) {
	v.Helper()
	if fixture.Full() {
		v.Audit(name)
	}
}

func (v visit) expectCount(selector string, want int) {
	v.Helper()
	if got := v.Texts(selector); len(got) != want {
		v.Errorf("%s has %d of %s, want %d: %q", v.Address(), len(got), selector, want, got)
	}
}

func (v visit) expectIn(text string, wants ...string) {
	v.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			v.Errorf("%s: want %q in:\n%s", v.Address(), want, text)
		}
	}
}

func seesPermissionsAndWebhooksOfAPublishedBundle(v visit) {
	v.open(v.published, "/packages/cloudnative-pg")
	v.Expect("#risks", "high reads Secrets", "9 webhooks")
	v.Expect("#permissions", "For the account cnpg-manager", "pods/exec")
	v.expectCount("#webhooks dt", 9)
	v.Audit("package")
}

func copiesAnExampleAndReadsItsFields(v visit) {
	v.open(v.published, "/packages/cloudnative-pg")
	v.Click("#apis summary", "Example")
	v.expectIn(v.Copy("#apis"), "apiVersion: postgresql.cnpg.io/v1\nkind: Backup\n")
	v.Follow("#apis a", "Pooler")
	v.Expect("#fields", "spec.cluster object required", "This catalog keeps the top fields")

	v.open(v.inline, "/packages/cloudnative-pg")
	v.Follow("#apis a", "Pooler")
	v.expectIn(v.Copy("#examples"), "kind: Pooler\n")
	v.Expect("#fields", `spec.type string`, `One of "rw", "ro"`)
	v.Audit("kind")
	v.Follow("#fields a", "spec.pgbouncer")
	v.Expect("#fields", `poolMode string`, `By default "session"`)
	v.Follow(".trail a", "Pooler")
	v.Expect("h1", "Pooler")
}

func seesTheWorstAccessFirst(v visit) {
	v.open(v.inline, "/packages/flux")
	v.Expect("#risks li", "critical can do anything to every resource, across the cluster, by the role cluster-admin")
	v.Expect("#permissions details", "critical", "The built-in role cluster-admin can do anything")
	v.Click("#permissions summary", "whoever has the role edit")
	v.Expect("#permissions", "Kubernetes adds these rules to the role edit.")
	v.auditIfFull("flux")

	v.open(v.inline, "/packages/sailoperator")
	v.Expect("#risks li", "critical can do anything to every core resource")
	v.Expect("#permissions tbody tr", "* core can do anything to every core resource")

	v.open(v.inline, "/packages/bpfman-operator")
	v.Expect("#risks", "runs privileged pods on OpenShift")
	v.Click("#permissions summary", "system:openshift:scc:privileged")
	v.Expect("#permissions", "The built-in role system:openshift:scc:privileged runs privileged pods")
}

func seesWhatAWebhookIntercepts(v visit) {
	v.open(v.inline, "/packages/cert-manager")
	v.Expect("#webhooks",
		"CREATE, UPDATE on every resource and subresource (cert-manager.io, acme.cert-manager.io)",
		"failure policy Fail")
	v.auditIfFull("cert-manager")
}

func seesImagesFromVariables(v visit) {
	for name, image := range map[string]string{
		"keycloak-operator": "quay.io/keycloak/keycloak:26.4.5",
		"postgresql":        "crunchy-pgbackrest",
	} {
		v.open(v.published, "/packages/"+name)
		v.Expect("#images", image)
	}
	v.auditIfFull("postgresql")
}

func followsARouteAndComparesVersions(v visit) {
	v.open(v.published, "/packages/sn-operator?version=0.9.0-rc.14")
	v.Click(".route summary", "From 0.9.0-rc.14 to the head, 0.11.3, takes")
	hops := v.Texts(".route li")
	highlighted := v.Texts("#graph li.on-route a")
	slices.Reverse(highlighted)
	if len(hops) < 10 || !slices.Equal(highlighted, append([]string{"0.9.0-rc.14"}, hops...)) {
		v.Errorf("the route is %v, and the graph highlights %v", hops, highlighted)
	}
	lines := strings.Count(browser.Evaluate[string](v.Tab, `document.querySelector("path.on-route").outerHTML`), "M")
	if lines != len(hops) {
		v.Errorf("%d lines are thick, for %d upgrades", lines, len(hops))
	}
	v.auditIfFull("route")

	v.Follow("#upgrades a", "What changes on the way to the head")
	v.Expect("main", "From 0.9.0-rc.14 to 0.11.3", fmt.Sprint(len(hops), " upgrades"), "Permissions", "CRDs", "Images")
	v.Audit("comparison")

	// Any two can be compared, even with no upgrade between them.
	browser.Evaluate[string](v.Tab, `document.querySelector("[name=version]").value = "sn-operator.v0.6.15"`)
	v.Follow("form button", "Compare")
	v.Expect("main", "No upgrade leads from 0.9.0-rc.14 to 0.6.15", "v0.6.15")

	// A line that passes other rows says where it leads.
	v.open(v.published, "/packages/cloudnative-pg?version=1.23.0")
	v.Expect("#graph li:has([aria-current])", "→ 1.25.0")
	v.Expect(".route", "takes 6 upgrades")
}

func findsAProviderOutsideTheDefaultHead(v visit) {
	v.open(v.published, "/packages/hawkbit-operator")
	v.Follow("#needs a", "keycloak-operator 19.0.3")
	v.Expect(".title", "keycloak-operator 19.0.3")
	v.Expect("#dependents", "hawkbit-operator needs the API keycloak.org/v1alpha1 Keycloak")
	v.auditIfFull("dependents")

	v.open(v.published, "/?api=keycloak.org/v1alpha1/KeycloakRealm")
	v.Follow(".card", "provides KeycloakRealm (keycloak.org) in version 19.0.3")
	v.Expect("#apis", "KeycloakRealm keycloak.org")
}

func searchesForKindsAndNearSpellings(v visit) {
	v.open(v.published, "/")
	for query, want := range map[string]string{
		"Application":                  "provides Application (",
		"Cluster":                      "provides Cluster (",
		"kafkatopics.kafka.strimzi.io": "provides KafkaTopic (kafka.strimzi.io)",
		"postgresql.cnpg.io/v1":        "CloudNativePG",
		"certmanager":                  "cert-manager",
		"promethus":                    "Prometheus",
	} {
		v.Search(query)
		v.Expect(".card", want)
		v.expectCount(".card .match", len(v.Texts(".card")))
	}
}

func combinesFiltersAndSearch(v visit) {
	v.open(v.published, "/")
	v.Search("postgres")
	categories := v.Texts(".filters a")
	for _, category := range []string{categories[0], categories[len(categories)-1]} {
		split := strings.LastIndex(category, " ")
		v.Follow(".filters a", category[:split])
		v.Expect("h1", category[split+1:]+" package", "postgres")
	}

	v.Follow(".filters a", "Database")
	v.Search("kafka")
	v.Expect(".filters [aria-current]", "Database")
	v.Audit("search")
	v.Follow(".summary a", "category: Database")
	v.expectCount(".filters [aria-current]", 0)
	v.Expect("h1", "kafka")
}

func choosesAnInstaller(v visit) {
	copyFor := func(installer string) string {
		v.Click("#install label", installer)
		return v.Copy("#install")
	}
	v.open(v.published, "/packages/keycloak-operator")
	v.expectIn(copyFor("Chandler"), "kind: Namespace", "targetNamespaces:\n  - keycloak-operator\n", "channel: fast")
	v.Follow("#install a", "Pin this version")
	v.expectIn(copyFor("Chandler"), "version: 26.4.5")

	v.open(v.published, "/packages/cloudnative-pg?version=1.26.0")
	v.Expect(".instructions", "version: 1.26.0", "Stock OLM ignores that field")
	forOLM := copyFor("Stock OLM")
	v.expectIn(forOLM, "startingCSV: cloudnative-pg.v1.26.0", "installPlanApproval: Manual")
	if strings.Contains(forOLM, " version:") {
		v.Errorf("stock OLM is given:\n%s", forOLM)
	}
	v.expectIn(copyFor("ClusterExtension"), "kind: ClusterExtension", "version: 1.26.0")
	v.auditIfFull("extension")
	v.expectIn(copyFor("Command"), "chandler install cloudnative-pg -n operators --channel stable-v1 --version 1.26.0")
	v.Click("#install label", "Chandler")
}

func isLedToWhatWasMeant(v visit) {
	for path, want := range map[string]string{
		"/packages/project-quay?version=3.10.16":                     "channel: stable-3.10 ",
		"/packages/project-quay?version=3.10.16&channel=stable-3.15": "channel: stable-3.10 ",
		"/packages/sn-operator/?channel=beta":                        "channel: beta ",
		"/packages/cloudnative-pg/1.26.0":                            "version: 1.26.0 ",
		"/packages":                                                  "of 399 packages",
	} {
		v.open(v.published, path)
		v.Expect("main", want)
	}

	for i, wrong := range []struct{ path, want string }{
		{"/packages/sn-operater", "name: sn-operator "},
		{"/packages/sn-operator?channel=betta", "channel: beta "},
	} {
		if status := v.Open(v.published + wrong.path); status != http.StatusNotFound {
			v.Errorf("%s has the status %d", wrong.path, status)
		}
		if i == 0 {
			v.Audit("not-found")
		}
		v.Follow(".meant a", "")
		v.Expect("#install", wrong.want)
	}
}

// isInSight is true if nothing covers or clips the middle of an element, once its section is on the screen.
const isInSight = `(item => {
	scrollTo(0, scrollY + item.closest("[data-scrolls]").getBoundingClientRect().top);
	const box = item.getBoundingClientRect();
	return item.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
})(document.querySelector(%q))`

func seesWhatIsSelected(v visit) {
	for path, selector := range map[string]string{
		"/packages/project-quay?channel=stable-3.9":              ".channels [aria-current]",
		"/packages/sn-operator?version=0.6.15":                   "#graph [aria-current]",
		"/?category=" + url.QueryEscape("Streaming & Messaging"): ".filters [aria-current]",
	} {
		v.open(v.published, path)
		if !browser.Evaluate[bool](v.Tab, isInSight, selector) {
			v.Errorf("%s: %s is out of sight", path, selector)
		}
	}
	v.auditIfFull("category")
}

func tabsPastLongLists(v visit) {
	v.open(v.published, "/packages/sn-operator")
	tabTo := func(selector string, limit int) {
		for range limit {
			v.Do(chromedp.KeyEvent(kb.Tab))
			if browser.Evaluate[bool](v.Tab, "!!document.activeElement.closest(%q)", selector) {
				return
			}
		}
		v.Fatalf("%d presses do not reach %s", limit, selector)
	}
	tabTo("#graph", 20)

	// The arrow keys reach every version.
	focused := func() string { return browser.Evaluate[string](v.Tab, "document.activeElement.textContent") }
	v.Do(chromedp.KeyEvent(kb.ArrowDown))
	v.expectIn(focused(), "0.10.1")
	v.Expect("#keys", "arrow keys")
	v.Do(chromedp.KeyEvent(kb.End))
	versions := v.Texts("#graph a")
	v.expectIn(focused(), versions[len(versions)-1])
	tabTo("#about", 1)
}

func readsCardsKindsAndPages(v visit) {
	v.open(v.published, "/?query=bpfman")
	v.Expect(".card .synopsis", "Operator for deploying bpfman, a system daemon")

	v.open(v.published, "/packages/service-binding-operator")
	const descriptions = `[...document.querySelectorAll("#apis dt")]
		.filter(term => term.querySelector("a").textContent === "ServiceBinding")
		.map(term => term.nextElementSibling.firstChild.textContent)`
	if both := browser.Evaluate[[]string](v.Tab, descriptions); len(both) != 2 || both[0] == both[1] {
		v.Errorf("the two kinds ServiceBinding are described as %q", both)
	}

	v.open(v.published, "/")
	first := v.Texts(".card")[0]
	v.Follow(".pager a", "Next")
	v.Expect("main", "61–120 of 399 packages", "Page 2 of 7")
	v.auditIfFull("grid")
	v.Follow(".pager a", "Previous")
	v.Expect(".card", first)
}
