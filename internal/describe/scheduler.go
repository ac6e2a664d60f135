package describe

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

type schedulerConfiguration struct{ Profiles []schedulerProfile }

type schedulerProfile struct {
	SchedulerName string
	// Plugins has an entry for each extension point, such as "score".
	Plugins      map[string]struct{ Enabled, Disabled []schedulerPlugin }
	PluginConfig []struct {
		Name string
		Args json.RawMessage
	}
}

type schedulerPlugin struct {
	Name   string
	Weight int
}

// scheduler returns nil for a bundle that provides none.
func scheduler(b *catalog.Bundle) *catalogv1.Scheduler {
	// The properties give only names. An inline configuration gives the rest.
	var profiles []schedulerProfile
	for _, provided := range b.ProvidedSchedulers() {
		profiles = append(profiles, schedulerProfile{SchedulerName: provided.Name})
	}
	if profiles == nil {
		return nil
	}
	for _, m := range b.Manifests {
		if m.Kind == "KubeSchedulerConfiguration" {
			profiles = decodeManifest[schedulerConfiguration](m).Profiles
		}
	}
	return &catalogv1.Scheduler{Image: b.SchedulerImage(), Profiles: wire.Map(profiles, profile)}
}

func profile(p schedulerProfile) *catalogv1.SchedulerProfile {
	described := &catalogv1.SchedulerProfile{Name: p.SchedulerName}
	for _, point := range slices.Sorted(maps.Keys(p.Plugins)) {
		for _, plugin := range p.Plugins[point].Enabled {
			text := point + ": " + plugin.Name
			if plugin.Weight != 0 {
				text += fmt.Sprintf(" (weight %d)", plugin.Weight)
			}
			described.EnabledPlugins = append(described.EnabledPlugins, text)
		}
		for _, plugin := range p.Plugins[point].Disabled {
			described.DisabledPlugins = append(described.DisabledPlugins, point+": "+plugin.Name)
		}
	}

	for _, plugin := range p.PluginConfig {
		args, err := yamlout.FromJSON(plugin.Args)
		if err != nil {
			// What is unreadable is not described.
			continue
		}
		described.PluginArguments = append(described.PluginArguments, &catalogv1.PluginArguments{
			Plugin: plugin.Name,
			Yaml:   string(args),
		})
	}
	return described
}

// SchedulerImage words that of a bundle's scheduler.
func SchedulerImage(b *catalogv1.Bundle) string {
	switch image := b.GetScheduler().GetImage(); {
	case image != "":
		return image
	case b.GetChart() != nil:
		return "one of the chart's own"
	default:
		return "the official one, at the cluster's version"
	}
}
