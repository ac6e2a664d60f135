package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/spelling"
)

func (f *parsedFile) checkPluginConfig(profile *yamldoc.Document) {
	configured := map[string]bool{}
	for _, plugin := range profile.At("pluginConfig").Members() {
		name := plugin.Text("name")
		if configured[name] {
			f.add(catalog.Error, plugin.Start, fmt.Sprintf("the plugin %s is configured twice", name), "merge the two")
		}
		configured[name] = true

		if slices.Contains(removedPlugins, name) {
			f.field(plugin, "name").reject(name, "kube-scheduler no longer has it; delete this")
		}
		if check, known := pluginChecks[name]; known {
			if args := plugin.At("args"); args != nil {
				check(f, args)
			}
			continue
		}

		// A custom image may have plugins of its own, so an unknown name is no error.
		if nearest, ok := spelling.Nearest(name, slices.Collect(maps.Keys(pluginChecks))); ok {
			f.add(catalog.Warning, plugin.Position("name"), fmt.Sprintf("kube-scheduler has no plugin %q", name),
				"did you mean "+nearest+"?")
		}
	}
}

// pluginChecks holds the plugins of kube-scheduler that take arguments.
var pluginChecks = map[string]func(*parsedFile, *yamldoc.Document){
	"DefaultPreemption":               checkPreemption,
	"DynamicResources":                checkDynamicResources,
	"InterPodAffinity":                checkInterPodAffinity,
	"NodeAffinity":                    checkNodeAffinity,
	"NodeResourcesBalancedAllocation": checkBalancedAllocation,
	"NodeResourcesFit":                checkResourcesFit,
	"PodTopologySpread":               checkTopologySpread,
	"VolumeBinding":                   checkVolumeBinding,
}

func checkPreemption(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.DefaultPreemptionArgs](f, d, catalog.Error)
	f.field(d, "minCandidateNodesPercentage").checkPercentage(args.MinCandidateNodesPercentage)

	least := int64(0)
	if ptr.Deref(args.MinCandidateNodesPercentage, 10) == 0 {
		least = 1
	}
	f.field(d, "minCandidateNodesAbsolute").checkAtLeast(int64(ptr.Deref(args.MinCandidateNodesAbsolute, 100)), least)
}

func checkDynamicResources(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.DynamicResourcesArgs](f, d, catalog.Error)
	if args.FilterTimeout != nil && args.FilterTimeout.Duration < 0 {
		f.field(d, "filterTimeout").reject(args.FilterTimeout.Duration.String(), "give a time of zero or more")
	}
	f.field(d, "bindingTimeout").warnOfFeatureGate()
}

func checkVolumeBinding(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.VolumeBindingArgs](f, d, catalog.Error)
	f.field(d, "bindTimeoutSeconds").checkAtLeast(ptr.Deref(args.BindTimeoutSeconds, 0), 0)
	f.field(d, "shape").warnOfFeatureGate()
}

// warnOfFeatureGate is for a field that only a later kube-scheduler, or one with a feature gate, starts with.
func (f field) warnOfFeatureGate() {
	if f.document.At(f.path...) != nil {
		f.file.add(catalog.Warning, f.position(), fmt.Sprintf("kube-scheduler %s refuses %s", knownScheduler, f),
			"delete it, unless the scheduler will be a later one that takes it")
	}
}

func checkInterPodAffinity(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.InterPodAffinityArgs](f, d, catalog.Error)
	f.field(d, "hardPodAffinityWeight").checkPercentage(args.HardPodAffinityWeight)
}

func checkNodeAffinity(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.NodeAffinityArgs](f, d, catalog.Error)
	affinity := args.AddedAffinity
	if affinity == nil {
		return
	}
	const fix = "write it as a pod's nodeAffinity"
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
			f.field(d, "addedAffinity").fail("is invalid: "+err.Error(), fix)
		}
	}
	_, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		f.field(d, "addedAffinity").fail("is invalid: "+err.Error(), fix)
	}
}

func checkBalancedAllocation(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.NodeResourcesBalancedAllocationArgs](f, d, catalog.Error)
	listed := map[string]bool{}
	for i, resource := range args.Resources {
		at := f.field(d, "resources").item(i)
		at.child("weight").checkBetween(resource.Weight, 0, 1)
		if listed[resource.Name] {
			at.child("name").reject(resource.Name, "list each resource once")
		}
		listed[resource.Name] = true
	}
}

func checkTopologySpread(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.PodTopologySpreadArgs](f, d, catalog.Error)

	defaulting := f.field(d, "defaultingType")
	checkOneOf(defaulting, args.DefaultingType, schedulerv1.SystemDefaulting, schedulerv1.ListDefaulting)
	if len(args.DefaultConstraints) > 0 && args.DefaultingType != schedulerv1.ListDefaulting {
		defaulting.reject(string(args.DefaultingType), "defaultConstraints need the defaultingType List")
	}

	listed := map[string]bool{}
	for i, constraint := range args.DefaultConstraints {
		at := f.field(d, "defaultConstraints").item(i)
		at.child("maxSkew").checkAtLeast(int64(constraint.MaxSkew), 1)
		at.child("topologyKey").check(constraint.TopologyKey, validation.IsQualifiedName)
		requireOneOf(at.child("whenUnsatisfiable"), constraint.WhenUnsatisfiable,
			corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if constraint.LabelSelector != nil {
			at.child("labelSelector").fail("cannot be set", "delete it; each pod's own selector is used")
		}

		pair := constraint.TopologyKey + " " + string(constraint.WhenUnsatisfiable)
		if listed[pair] {
			at.fail("repeats an earlier topologyKey and whenUnsatisfiable", "merge the two")
		}
		listed[pair] = true
	}
}

func checkResourcesFit(f *parsedFile, d *yamldoc.Document) {
	args, _ := decode[schedulerv1.NodeResourcesFitArgs](f, d, catalog.Error)
	for i, name := range args.IgnoredResources {
		f.field(d, "ignoredResources").item(i).check(name, validation.IsQualifiedName)
	}
	for i, group := range args.IgnoredResourceGroups {
		at := f.field(d, "ignoredResourceGroups").item(i)
		at.check(group, validation.IsQualifiedName)
		if strings.Contains(group, "/") {
			at.reject(group, "give only the part before the slash")
		}
	}

	strategy := args.ScoringStrategy
	if strategy == nil {
		return
	}
	at := f.field(d, "scoringStrategy")
	requireOneOf(at.child("type"), strategy.Type,
		schedulerv1.LeastAllocated, schedulerv1.MostAllocated, schedulerv1.RequestedToCapacityRatio)
	for i, resource := range strategy.Resources {
		at.child("resources").item(i).child("weight").checkBetween(resource.Weight, 0, 100)
	}

	ratio := strategy.RequestedToCapacityRatio
	if ratio == nil && strategy.Type != schedulerv1.RequestedToCapacityRatio {
		return
	}
	if ratio == nil || len(ratio.Shape) == 0 {
		f.add(catalog.Error, d.Position("scoringStrategy"), "RequestedToCapacityRatio needs a shape",
			"list its points under requestedToCapacityRatio.shape")
		return
	}
	checkShape(at.child("requestedToCapacityRatio", "shape"), ratio.Shape)
}

func checkShape(list field, points []schedulerv1.UtilizationShapePoint) {
	least := int64(0)
	for i, point := range points {
		// Each point has to lie beyond the one before it.
		list.item(i).child("utilization").checkBetween(int64(point.Utilization), least, 100)
		list.item(i).child("score").checkBetween(int64(point.Score), 0, 10)
		least = int64(point.Utilization) + 1
	}
}
