package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// knownScheduler is the version of kube-scheduler that this file describes.
const knownScheduler = "1.34"

var (
	filters          = []string{"preFilter", "filter"}
	scores           = []string{"preScore", "score"}
	reserves         = []string{"reserve", "preBind"}
	filtersAndScores = slices.Concat(filters, scores)
)

// officialPlugins has the extension points of each. All of them are enabled by default.
var officialPlugins = map[string][]string{
	"DefaultBinder":                   {"bind"},
	"DefaultPreemption":               {"preEnqueue", "postFilter"},
	"DynamicResources":                slices.Concat([]string{"preEnqueue", "postFilter"}, filters, reserves),
	"ImageLocality":                   {"score"},
	"InterPodAffinity":                filtersAndScores,
	"NodeAffinity":                    filtersAndScores,
	"NodeName":                        {"filter"},
	"NodePorts":                       filters,
	"NodeResourcesBalancedAllocation": scores,
	"NodeResourcesFit":                filtersAndScores,
	"NodeUnschedulable":               {"filter"},
	"NodeVolumeLimits":                filters,
	"PodTopologySpread":               filtersAndScores,
	"PrioritySort":                    {"queueSort"},
	"SchedulingGates":                 {"preEnqueue"},
	"TaintToleration":                 slices.Concat([]string{"filter"}, scores),
	"VolumeBinding":                   slices.Concat(filtersAndScores, reserves),
	"VolumeRestrictions":              filters,
	"VolumeZone":                      filters,
}

// kube-scheduler refuses to start if one of these is even configured.
var removedPlugins = []string{"AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits"}

const multiPoint = "multiPoint"

func extensionPoints(p *schedulerv1.Plugins) map[string]schedulerv1.PluginSet {
	return map[string]schedulerv1.PluginSet{
		multiPoint:   p.MultiPoint,
		"preEnqueue": p.PreEnqueue,
		"queueSort":  p.QueueSort,
		"preFilter":  p.PreFilter,
		"filter":     p.Filter,
		"postFilter": p.PostFilter,
		"preScore":   p.PreScore,
		"score":      p.Score,
		"reserve":    p.Reserve,
		"permit":     p.Permit,
		"preBind":    p.PreBind,
		"bind":       p.Bind,
		"postBind":   p.PostBind,
	}
}

// An extraPlugin is enabled, and is none of the official ones. The bundle's metadata says if the image has it.
type extraPlugin struct {
	name string
	line int
}

func checkProfiles(list field, profiles []schedulerv1.KubeSchedulerProfile) []extraPlugin {
	var extra []extraPlugin
	var firstQueueSort schedulerv1.PluginSet
	for i, profile := range profiles {
		list.item(i).child("percentageOfNodesToScore").checkPercentage(profile.PercentageOfNodesToScore)
		at := list.item(i).child("plugins")
		points := extensionPoints(cmp.Or(profile.Plugins, &schedulerv1.Plugins{}))
		for point := range at.document.At(at.path...).Members() {
			if _, known := points[point]; !known {
				at.child(point).warnOfFeatureGate()
			}
		}

		own := checkEnabled(at, points)
		// Nothing tells at which points a plugin of the image's own works.
		if len(own) == 0 {
			checkHas(at, points, "queueSort", "PrioritySort")
			checkHas(at, points, "bind", "DefaultBinder")
		}
		extra = append(extra, own...)

		if i == 0 {
			firstQueueSort = points["queueSort"]
		} else if !reflect.DeepEqual(points["queueSort"], firstQueueSort) {
			at.child("queueSort").fail("differs from that of the first profile", "give all profiles the same")
		}
	}
	return extra
}

// checkEnabled returns the plugins that are not official.
func checkEnabled(plugins field, points map[string]schedulerv1.PluginSet) []extraPlugin {
	var extra []extraPlugin
	for _, point := range slices.Sorted(maps.Keys(points)) {
		listed := map[string]bool{}
		for i, plugin := range points[point].Enabled {
			at := plugins.child(point, "enabled").item(i).child("name")
			supported, isOfficial := officialPlugins[plugin.Name]
			switch {
			case listed[plugin.Name]:
				at.reject(plugin.Name, "enable it once")
			case !isOfficial:
				extra = append(extra, extraPlugin{name: plugin.Name, line: at.position().Line})
			case point != multiPoint && !slices.Contains(supported, point):
				at.reject(plugin.Name, "that plugin works only at "+strings.Join(supported, ", "))
			}
			listed[plugin.Name] = true
		}
	}
	return extra
}

// checkHas reports a profile that turns off the one official plugin of a point that has to have one.
func checkHas(plugins field, points map[string]schedulerv1.PluginSet, point, name string) {
	lists := func(list []schedulerv1.Plugin, names ...string) bool {
		return slices.ContainsFunc(list, func(p schedulerv1.Plugin) bool { return slices.Contains(names, p.Name) })
	}
	everywhere := lists(points[multiPoint].Enabled, name) || !lists(points[multiPoint].Disabled, name, "*")
	isEnabled := lists(points[point].Enabled, name) || everywhere && !lists(points[point].Disabled, name, "*")
	if !isEnabled {
		plugins.fail("leaves no plugin at "+point, "enable "+name+" there")
	}
}

// checkExtraPlugins holds a scheduler's plugins against what its image has.
func (b *builder) checkExtraPlugins(scheduler *object) {
	for _, plugin := range scheduler.plugins {
		at := scheduler.atLine(plugin.line)
		known := slices.Concat(slices.Collect(maps.Keys(officialPlugins)), b.schedulerPlugins)
		declare := "if the image has it, list it in the annotation " + AnnotationSchedulerPlugins
		hint := spelling.Hint(plugin.name, known)
		switch {
		case slices.Contains(b.schedulerPlugins, plugin.name):
		case b.schedulerImage == "":
			b.add(catalog.Error, at, fmt.Sprintf("the official scheduler has no plugin %q%s", plugin.name, hint),
				fmt.Sprintf("name an image that has it in the annotation %s, and list it in %s",
					AnnotationSchedulerImage, AnnotationSchedulerPlugins))
		case b.schedulerPlugins == nil:
			fault := fmt.Sprintf("the plugin %q is not an official one%s", plugin.name, hint)
			b.add(catalog.Warning, at, fault, declare)
		default:
			fault := fmt.Sprintf("the image is not said to have the plugin %q%s", plugin.name, hint)
			b.add(catalog.Error, at, fault, declare)
		}
	}
}
