package describe

import (
	"fmt"
	"strings"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// An ociRuntime is what containerd and CRI-O must be told of one runtime.
type ociRuntime struct {
	name string
	// hints are the words in a handler's name that point to it.
	hints []string
	// containerd, containerdOptions and crio each hold the lines of one table.
	containerd, containerdOptions, crio []string
}

const runcShim = `runtime_type = "io.containerd.runc.v2"`

var ociRuntimes = []ociRuntime{
	{
		name:       "gVisor",
		hints:      []string{"runsc", "gvisor"},
		containerd: []string{`runtime_type = "io.containerd.runsc.v1"`},
		crio:       []string{`runtime_path = "/usr/local/bin/containerd-shim-runsc-v1"`, `runtime_type = "vm"`},
	},
	{
		name:              "crun",
		hints:             []string{"crun"},
		containerd:        []string{runcShim},
		containerdOptions: []string{`BinaryName = "/usr/bin/crun"`},
		crio:              []string{`runtime_path = "/usr/bin/crun"`, `runtime_type = "oci"`},
	},
	{
		name:       "runc",
		hints:      []string{"runc"},
		containerd: []string{runcShim},
		crio:       []string{`runtime_path = "/usr/bin/runc"`, `runtime_type = "oci"`},
	},
}

// kata has one shim for several hypervisors, and a configuration chooses among them.
// A handler is named after its configuration, as kata-clh is. The paths are those of Kata's own release.
func kata(handler string) ociRuntime {
	variant, hasVariant := strings.CutPrefix(handler, "kata-")
	shim := "/opt/kata/bin/containerd-shim-kata-v2"
	configurations := "/opt/kata/share/defaults/kata-containers"
	if variant == "dragonball" || strings.HasSuffix(variant, "-runtime-rs") {
		shim = "/opt/kata/runtime-rs/bin/containerd-shim-kata-v2"
		configurations += "/runtime-rs"
	}

	common := []string{fmt.Sprintf("runtime_path = %q", shim), "privileged_without_host_devices = true"}
	r := ociRuntime{
		name:       "Kata Containers",
		containerd: append([]string{`runtime_type = "io.containerd.kata.v2"`}, common...),
		crio:       append([]string{`runtime_type = "vm"`}, common...),
	}
	if hasVariant {
		configuration := fmt.Sprintf("%s/configuration-%s.toml", configurations, variant)
		r.containerdOptions = []string{fmt.Sprintf("ConfigPath = %q", configuration)}
		r.crio = append(r.crio, fmt.Sprintf("runtime_config_path = %q", configuration))
	}
	// Firecracker shares no file system with its host, so a pod's root has to be a block device.
	if variant == "fc" {
		r.containerd = append(r.containerd, `snapshotter = "devmapper"`)
	}
	return r
}

func guessRuntime(handler string) (ociRuntime, bool) {
	if strings.Contains(handler, "kata") {
		return kata(handler), true
	}
	for _, r := range ociRuntimes {
		for _, hint := range r.hints {
			if strings.Contains(handler, hint) {
				return r, true
			}
		}
	}
	return ociRuntime{}, false
}

func (r ociRuntime) nodeSettings(handler string) []*catalogv1.NodeSetting {
	return []*catalogv1.NodeSetting{
		r.containerdSetting("1.x", "io.containerd.grpc.v1.cri", handler),
		r.containerdSetting("2.x", "io.containerd.cri.v1.runtime", handler),
		r.crioSetting(handler),
	}
}

func (r ociRuntime) containerdSetting(version, plugin, handler string) *catalogv1.NodeSetting {
	table := fmt.Sprintf("plugins.%q.containerd.runtimes.%q", plugin, handler)
	content := fmt.Sprintf("[%s]\n%s\n", table, strings.Join(r.containerd, "\n"))
	if r.containerdOptions != nil {
		content += fmt.Sprintf("[%s.options]\n%s\n", table, strings.Join(r.containerdOptions, "\n"))
	}
	return &catalogv1.NodeSetting{
		ContainerRuntime: "containerd " + version,
		Path:             "/etc/containerd/config.toml",
		Content:          content,
	}
}

func (r ociRuntime) crioSetting(handler string) *catalogv1.NodeSetting {
	return &catalogv1.NodeSetting{
		ContainerRuntime: "CRI-O",
		Path:             "/etc/crio/crio.conf.d/50-" + handler + ".conf",
		Content:          fmt.Sprintf("[crio.runtime.runtimes.%q]\n%s\n", handler, strings.Join(r.crio, "\n")),
	}
}
