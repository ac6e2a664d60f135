//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

var (
	pluginNames = strings.Fields(`Coscheduling DefaultBinder DefaultPreemption DynamicResources ImageLocality
		InterPodAffinity NodeAffinity NodeName NodePorts NodeResourcesBalancedAllocation NodeResourcesFit
		NodeUnschedulable NodeVolumeLimits PodTopologySpread PrioritySort SchedulingGates TaintToleration
		VolumeBinding VolumeRestrictions VolumeZone EBSLimits`)
	extensionPoints = strings.Fields(`multiPoint preEnqueue queueSort preFilter filter postFilter preScore score
		reserve permit preBind bind postBind placementGenerate`)
)

// In these settings, N stands for a number, and each list in angle brackets for one of its items.
var (
	topLevelSettings = []string{
		"parallelism: N",
		"percentageOfNodesToScore: N",
		"podInitialBackoffSeconds: N",
		"podMaxBackoffSeconds: N",
		"clientConnection: {burst: N}",
		"clientConnection: {kubeconfig: /no/such/file}",
		"leaderElection: {leaseDuration: <5s|10s|60s|-1s>}",
		"leaderElection: {renewDeadline: <5s|15s|-1s>, resourceLock: <leases|endpoints>}",
		"extenders: [{urlPrefix: 'http://a', prioritizeVerb: <''|p>, weight: N, bindVerb: b}, {bindVerb: <''|b>}]",
		"extenders: [{managedResources: [{name: <cpu|a.io/gpu|kubernetes.io/x|a b>}, {name: <a.io/gpu|b.io/gpu>}]}]",
		"extenders: [{tlsConfig: {caFile: /no/such/file}}]",
	}
	pluginSettings = []string{
		"DefaultPreemption, args: {minCandidateNodesPercentage: N, minCandidateNodesAbsolute: N}",
		"DynamicResources, args: {<filterTimeout|bindingTimeout>: <1s|-1s>}",
		"InterPodAffinity, args: {hardPodAffinityWeight: N}",
		"NodeAffinity, args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " +
			"[{matchExpressions: [{key: <a|a b>, operator: <In|Exists|Near>, values: [<x|>]}]}]}}}",
		"NodeResourcesBalancedAllocation, args: {resources: [{name: cpu, weight: N}, {name: <cpu|memory>}]}",
		"NodeResourcesFit, args: {ignoredResources: [<a.io/x|a b>], ignoredResourceGroups: [<a.io|a.io/x>]}",
		"NodeResourcesFit, args: {scoringStrategy: {type: <''|MostAllocated|Most|RequestedToCapacityRatio>, " +
			"resources: [{name: cpu, weight: N}]}}",
		"NodeResourcesFit, args: {scoringStrategy: {type: <MostAllocated|RequestedToCapacityRatio>, " +
			"requestedToCapacityRatio: {shape: [{utilization: N, score: <0|10|11>}, {utilization: N, score: 1}]}}}",
		"PodTopologySpread, args: {defaultingType: <List|List|System>, defaultConstraints: " +
			"[{maxSkew: N, topologyKey: <zone|''>, whenUnsatisfiable: <ScheduleAnyway|''><|, labelSelector: {}>}]}",
		"VolumeBinding, args: {<bindTimeoutSeconds: N|shape: [{utilization: 0, score: 1}]>}",
		"<EBSLimits|Unheard>",
	}
)

type configMaker struct{ *rand.Rand }

func (m configMaker) pick(choices []string) string { return choices[m.IntN(len(choices))] }

var placeholder = regexp.MustCompile(`\bN\b|<[^>]*>`)

func (m configMaker) fill(setting string) string {
	return placeholder.ReplaceAllStringFunc(setting, func(match string) string {
		if match == "N" {
			return m.pick([]string{"-1", "0", "1", "1", "5", "100", "101"})
		}
		return m.fill(m.pick(strings.Split(strings.Trim(match, "<>"), "|")))
	})
}

func (m configMaker) profile(name string) string {
	switch m.IntN(4) {
	case 0:
		return fmt.Sprintf("{schedulerName: %s, pluginConfig: [{name: %s}]}", name, m.fill(m.pick(pluginSettings)))
	case 1:
		return fmt.Sprintf("{schedulerName: %s}", name)
	}
	var lists []string
	if m.IntN(3) > 0 {
		lists = append(lists, "enabled: [{name: "+m.pick(pluginNames)+"}]")
	}
	if m.IntN(3) == 0 {
		lists = append(lists, "disabled: [{name: "+m.pick([]string{"'*'", m.pick(pluginNames)})+"}]")
	}
	point := m.pick(extensionPoints)
	return fmt.Sprintf("{schedulerName: %s, plugins: {%s: {%s}}}", name, point, strings.Join(lists, ", "))
}

func (m configMaker) config() string {
	text := "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	if m.IntN(4) == 0 {
		return text + "profiles: [{schedulerName: first}]\n" + m.fill(m.pick(topLevelSettings)) + "\n"
	}
	text += "profiles:\n- " + m.profile("first") + "\n"
	if m.IntN(5) == 0 {
		text += "- " + m.profile("second") + "\n"
	}
	return text
}

// TestSchedulerConfigurations holds validate --strict to the verdict of kube-scheduler itself.
func TestSchedulerConfigurations(t *testing.T) {
	seeds := make([]uint64, 60)
	if fixture.Full() {
		seeds = make([]uint64, 600)
	}
	for i := range seeds {
		seeds[i] = uint64(i)
	}
	// It is given an address, and asks it nothing before it exits.
	apiServer := registrytest.Start(t, registrytest.Options{}).URL

	accepted := must.Get(parallel.Map(t.Context(), seeds, func(seed uint64) (bool, error) {
		config := configMaker{rand.New(rand.NewPCG(seed, 0))}.config()
		dir := catalogtest.Files{"config.yaml": config}.Write(t, t.TempDir())
		output, errScheduler := exec.Command("kube-scheduler", "--config", dir+"/config.yaml", "--secure-port=0",
			"--master", apiServer, "--write-config-to", dir+"/written.yaml").CombinedOutput()

		wrapping := indexbuilder.Wrapping{Package: "scheduler", Version: "1.0.0"}
		findings, _ := indexbuilder.Wrap(dir+"/config.yaml", dir+"/bundle", wrapping)
		if (errScheduler == nil) != (len(findings) == 0) {
			t.Errorf("seed %d:\n%s\nkube-scheduler: %v %.600s\nChandler: %s",
				seed, config, errScheduler, output, findings)
		}
		return errScheduler == nil, nil
	}))
	if !slices.Contains(accepted, true) || !slices.Contains(accepted, false) {
		t.Error("kube-scheduler gave every configuration the same verdict")
	}
}
