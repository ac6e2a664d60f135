package bundle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	componentconfig "k8s.io/component-base/config/v1alpha1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

func (f *parsedFile) readScheduler(d *yamldoc.Document, o *object) []byte {
	config, data := decode[schedulerv1.KubeSchedulerConfiguration](f, d, catalog.Error)
	f.checkAPIVersion(d, schedulerv1.SchemeGroupVersion.String())
	f.field(d, "percentageOfNodesToScore").checkPercentage(config.PercentageOfNodesToScore)
	f.field(d, "parallelism").checkAtLeast(int64(ptr.Deref(config.Parallelism, 1)), 1)
	f.field(d, "clientConnection", "burst").checkAtLeast(int64(config.ClientConnection.Burst), 0)
	f.field(d, "clientConnection", "kubeconfig").warnOfPath(config.ClientConnection.Kubeconfig)

	initialBackoff := ptr.Deref(config.PodInitialBackoffSeconds, 1)
	f.field(d, "podInitialBackoffSeconds").checkAtLeast(initialBackoff, 1)
	f.field(d, "podMaxBackoffSeconds").checkAtLeast(ptr.Deref(config.PodMaxBackoffSeconds, 10), initialBackoff)

	f.checkLeaderElection(d, config.LeaderElection)
	checkExtenders(f.field(d, "extenders"), config.Extenders)
	f.readProfiles(d, o)
	o.plugins = checkProfiles(f.field(d, "profiles"), config.Profiles)
	return data
}

// warnOfPath is for a file that the scheduler reads as it starts.
func (f field) warnOfPath(path string) {
	if path == "" {
		return
	}
	fault := fmt.Sprintf("%s names the file %s, which the scheduler's pod does not have", f, path)
	f.file.add(catalog.Warning, f.position(), fault, "delete it, unless every Subscription will mount that file")
}

// checkLeaderElection also warns of settings that the controller will override.
func (f *parsedFile) checkLeaderElection(d *yamldoc.Document, config componentconfig.LeaderElectionConfiguration) {
	election := d.At("leaderElection")
	namesLease := election.At("resourceName") != nil || election.At("resourceNamespace") != nil
	turnedOff := election.Text("leaderElect") == "false"
	if namesLease || turnedOff {
		f.add(catalog.Warning, election.Start,
			"Chandler turns leader election on, with a lease of the package's own",
			"delete leaderElect, resourceName and resourceNamespace")
	}

	at := f.field(d, "leaderElection")
	checkOneOf(at.child("resourceLock"), config.ResourceLock, "leases")
	lease := cmp.Or(config.LeaseDuration.Duration, 15*time.Second)
	renew := cmp.Or(config.RenewDeadline.Duration, 10*time.Second)
	retry := cmp.Or(config.RetryPeriod.Duration, 2*time.Second)
	if retry < 0 || renew <= retry*6/5 || lease <= renew {
		at.fail(fmt.Sprintf("cannot hold a lease of %s, renewed within %s, with a try every %s", lease, renew, retry),
			"make leaseDuration longer than renewDeadline, and that over 1.2 times retryPeriod")
	}
}

func checkExtenders(list field, extenders []schedulerv1.Extender) {
	binders := 0
	managed := map[string]bool{}
	for i, extender := range extenders {
		at := list.item(i)
		if extender.PrioritizeVerb != "" {
			at.child("weight").checkAtLeast(extender.Weight, 1)
		}
		if extender.BindVerb != "" {
			binders++
		}
		if extender.BindVerb != "" && binders > 1 {
			at.child("bindVerb").reject(extender.BindVerb, "let only one extender bind")
		}
		if tls := extender.TLSConfig; tls != nil {
			at.child("tlsConfig", "caFile").warnOfPath(tls.CAFile)
			at.child("tlsConfig", "certFile").warnOfPath(tls.CertFile)
			at.child("tlsConfig", "keyFile").warnOfPath(tls.KeyFile)
		}

		for j, resource := range extender.ManagedResources {
			name := at.child("managedResources").item(j).child("name")
			name.check(resource.Name, validation.IsQualifiedName)
			isNative := !strings.Contains(resource.Name, "/") || strings.Contains(resource.Name, "kubernetes.io/")
			if isNative || managed[resource.Name] {
				name.reject(resource.Name, "name each extended resource once, as in example.com/gpu")
			}
			managed[resource.Name] = true
		}
	}
}

// readProfiles adds a property for each scheduler that the configuration defines.
func (f *parsedFile) readProfiles(d *yamldoc.Document, o *object) {
	lines := map[string]int{}
	for _, profile := range d.At("profiles").Members() {
		name := profile.Text("schedulerName")
		at := profile.Position("schedulerName")
		earlierLine, repeated := lines[name]
		lines[name] = at.Line

		switch {
		case name == "" || name == catalog.DefaultScheduler:
			f.add(catalog.Error, at, "the profile would compete with the cluster's own default-scheduler",
				"give it a schedulerName of its own")
		case repeated:
			f.add(catalog.Error, at, fmt.Sprintf("the profile %q is also defined on line %d", name, earlierLine),
				"give each profile a schedulerName of its own")
		default:
			f.field(profile, "schedulerName").check(name, validation.IsDNS1123Subdomain)
			o.addProperty(catalog.NewProperty(catalog.TypeScheduler, catalog.Scheduler{Name: name}))
		}
		f.checkPluginConfig(profile)
	}

	if len(lines) == 0 {
		f.add(catalog.Error, d.Start, "the scheduler has no profile", "add: profiles: [{schedulerName: my-scheduler}]")
	}
}
