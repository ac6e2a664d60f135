package resolver_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// TestCases runs testdata/cases.txtar, whose header describes its language.
func TestCases(t *testing.T) {
	const path = "testdata/cases.txtar"
	const separator = "=>\n"
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			question, want, _ := strings.Cut(string(file.Data), separator)
			result, err := resolver.Resolve(t.Context(), parse(question))
			if err != nil {
				t.Fatal(err)
			}
			got := render(result) + "\n"
			archive.Files[i].Data = []byte(question + separator + got)
			if diff := cmp.Diff(want, got); diff != "" && !*update {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSettlingKeepsWhatEachInstallWatches(t *testing.T) {
	result, err := resolver.Settle(t.Context(), parse(`w/stable 1.0.0
group a SingleNamespace targets=x
group b SingleNamespace targets=x
subscribe a/w
subscribe b/w`))
	if err != nil {
		t.Fatal(err)
	}
	if got := render(result); !strings.Contains(got, "would watch x twice") {
		t.Errorf("got:\n%s", got)
	}
}

// name reads "namespace/name", or a bare name in the namespace given.
func name(text, namespace string) resolver.Name {
	if before, after, ok := strings.Cut(text, "/"); ok {
		return resolver.Name{Namespace: before, Name: after}
	}
	return resolver.Name{Namespace: namespace, Name: text}
}

// parse reads a question of testdata/cases.txtar.
func parse(text string) resolver.Request {
	request := resolver.Request{GlobalNamespace: "olm", Catalogs: []resolver.Catalog{{Name: name("main", "olm")}}}
	entries := []string{""} // The lines of each catalog.
	for line := range strings.Lines(text) {
		words := catalogtest.Words(line)
		if len(words) == 0 {
			continue
		}
		settings := map[string]string{}
		for _, word := range words {
			key, value, _ := strings.Cut(word, "=")
			settings[key] = value
		}

		switch words[0] {
		case "catalog":
			request.Catalogs = append(request.Catalogs, parseCatalog(name(words[1], "olm"), settings))
			entries = append(entries, "")
		case "subscribe":
			request.Subscriptions = append(request.Subscriptions, parseSubscription(name(words[1], "shop"), settings))
		case "clustercatalog":
			request.Catalogs = append(request.Catalogs, parseCatalog(resolver.Name{Name: words[1]}, settings))
			entries = append(entries, "")
		case "extension":
			request.Subscriptions = append(request.Subscriptions, parseExtension(name(words[1], "shop"), settings))
		case "installed", "installed-everywhere":
			at := name(words[1], "shop")
			isTargets := func(word string) bool { return strings.HasPrefix(word, "targets=") }
			request.Installed = append(request.Installed, resolver.Installed{
				Namespace:     at.Namespace,
				Bundle:        catalogtest.Bundle(at.Name, words[2], slices.DeleteFunc(words[3:], isTargets)...),
				Scope:         &resolver.Scope{Targets: strings.Fields(settings["targets"])},
				AllNamespaces: words[0] == "installed-everywhere",
			})
		case "group":
			request.Namespaces = append(request.Namespaces, resolver.Namespace{
				Name:         words[1],
				InstallModes: []catalog.InstallMode{catalog.InstallMode(words[2])},
				Targets:      strings.Fields(settings["targets"]),
			})
		case "cluster":
			request.Cluster = resolver.Cluster{
				Version:        settings["version"],
				Architectures:  strings.Fields(settings["arch"]),
				APIs:           []catalog.GVK{catalogtest.API(settings["api"])},
				RuntimeClasses: strings.Fields(settings["runtimeClass"]),
				APIsComplete:   slices.Contains(words, "complete"),
			}
		default:
			entries[len(entries)-1] += line
		}
	}

	for i := range request.Catalogs {
		if request.Catalogs[i].Err == nil {
			request.Catalogs[i].Index = resolver.NewIndex(catalogtest.Parse(entries[i]))
		}
	}
	return separateClusterCatalogs(request)
}

// separateClusterCatalogs also has each extension that names none of them select all.
func separateClusterCatalogs(request resolver.Request) resolver.Request {
	all := request.Catalogs
	request.Catalogs = nil
	var names []string
	for _, c := range all {
		if c.Name.Namespace != "" {
			request.Catalogs = append(request.Catalogs, c)
			continue
		}
		request.ClusterCatalogs = append(request.ClusterCatalogs, c)
		names = append(names, c.Name.Name)
	}
	for _, sub := range request.Subscriptions {
		if sub.Extension != nil && len(sub.Extension.Catalogs) == 0 {
			sub.Extension.Catalogs = names
		}
	}
	return request
}

func parseExtension(at resolver.Name, settings map[string]string) resolver.Subscription {
	sub := parseSubscription(at, settings)
	sub.Name.Namespace = ""
	sub.Extension = &resolver.Extension{
		Namespace:      at.Namespace,
		Catalogs:       strings.Fields(settings["select"]),
		Channels:       strings.Fields(settings["channels"]),
		SelfCertified:  settings["policy"] == "SelfCertified",
		WatchNamespace: settings["watch"],
	}
	return sub
}

func parseCatalog(at resolver.Name, settings map[string]string) resolver.Catalog {
	c := resolver.Catalog{Name: at}
	c.Priority, _ = strconv.Atoi(settings["priority"])
	if settings["down"] != "" {
		c.Err = errors.New(settings["down"])
	}
	return c
}

func parseSubscription(at resolver.Name, settings map[string]string) resolver.Subscription {
	sub := resolver.Subscription{
		Name:         at,
		Package:      at.Name,
		Catalog:      name("main", "olm"),
		Channel:      settings["channel"],
		Version:      settings["version"],
		StartingCSV:  settings["startingCSV"],
		RuntimeClass: settings["runtimeClass"],
		Scheduler:    settings["scheduler"],
		Hold:         settings["hold"],
	}
	if settings["source"] != "" {
		sub.Catalog = name(settings["source"], "olm")
	}
	if settings["avoid"] != "" {
		sub.Avoid = []resolver.PassedOver{{Bundle: settings["avoid"], Reason: "was rolled back"}}
	}
	return sub
}

// render writes a result as the answers in testdata do.
func render(result resolver.Result) string {
	var text strings.Builder
	for _, group := range result.Groups {
		for i, c := range group.Choices {
			if i > 0 {
				text.WriteString("+ ")
			}
			fmt.Fprintf(&text, "%s %s: %s\n", c.Subscription, c.Bundle.Name, c.Reason)
			for _, note := range c.Notes() {
				fmt.Fprintf(&text, "  %s\n", strings.ReplaceAll(note, "\n", "\n  "))
			}
		}
	}
	for _, failure := range result.Failures {
		fmt.Fprintf(&text, "%s: %v\n", failure.Cause, failure)
	}
	return text.String()
}

func TestBudget(t *testing.T) {
	request := parse(`
		a/stable 1.0.0 needs=b
		b/stable 1.0.0 needs=c
		c/stable 1.0.0
		c/stable 2.0.0 replaces=1.0.0
		solo/stable 1.0.0
		subscribe a
		subscribe solo`)
	result, err := resolver.ResolveWithin(t.Context(), request, 5)
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Failures) != 1 || result.Failures[0].Cause != resolver.TooHard || len(result.Groups) != 1 {
		t.Errorf("want one Subscription too hard and one resolved, got\n%s", render(result))
	}
}

func TestNamespacesThatShareAPackageAreSearchedApart(t *testing.T) {
	const namespaces = 200
	var question strings.Builder
	question.WriteString("a/stable 1.0.0\na/stable 2.0.0 replaces=1.0.0\n")
	for i := range namespaces {
		fmt.Fprintf(&question, "group n%d OwnNamespace\ninstalled n%[1]d/a 1.0.0\nsubscribe n%[1]d/a\n", i)
	}

	// The budget is enough for one namespace, and far too little for all of them.
	result, err := resolver.ResolveWithin(t.Context(), parse(question.String()), 50)
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Failures) > 0 || len(result.Groups) != namespaces {
		t.Errorf("got %d groups, want %d: %v", len(result.Groups), namespaces, result.Err())
	}
}
