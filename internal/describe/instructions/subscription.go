package instructions

import (
	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

type subscriptionSpec struct {
	Package         string `json:"name"`
	Channel         string `json:"channel"`
	Source          string `json:"source"`
	SourceNamespace string `json:"sourceNamespace"`
	Version         string `json:"version,omitempty"`
	StartingCSV     string `json:"startingCSV,omitempty"`
	Approval        string `json:"installPlanApproval,omitempty"`
}

type operatorGroupSpec struct {
	TargetNamespaces []string `json:"targetNamespaces"`
}

func (w *writer) forChandler() *catalogv1.Instructions {
	const installer = catalogv1.Installer_INSTALLER_CHANDLER
	if !w.Pinned {
		return w.subscription(installer, subscriptionSpec{})
	}
	spec := subscriptionSpec{Version: w.Bundle.Version.String()}
	if len(w.twins()) > 1 {
		spec.StartingCSV = w.Bundle.Name
	}
	return w.subscription(installer, spec, "spec.version keeps it at this version. Stock OLM ignores that field.")
}

func (w *writer) forOLM() *catalogv1.Instructions {
	const installer = catalogv1.Installer_INSTALLER_OLM
	if !w.isOperator() {
		return refusal(installer, "Stock OLM installs only operators, and not charts, runtime classes or schedulers.")
	}
	if w.modesClash {
		return refusal(installer, "Stock OLM would install what it needs beside it, and the two share no install mode.")
	}

	var spec subscriptionSpec
	var notes []string
	if w.Pinned {
		spec = subscriptionSpec{StartingCSV: w.Bundle.Name, Approval: "Manual"}
		notes = append(notes, "Stock OLM has no pin. Approve the first InstallPlan, and none of the upgrades "+
			"that follow. Other Subscriptions in the namespace will then wait for approval too.")
	}
	if w.needsNodeSupport() {
		notes = append(notes, "Stock OLM does not install the runtime class or scheduler that it needs.")
	}
	if w.placement.namespace == sharedNamespace {
		notes = append(notes, "On OpenShift, the namespaces are openshift-operators and openshift-marketplace.")
	}
	return w.subscription(installer, spec, notes...)
}

func (w *writer) needsNodeSupport() bool {
	return w.hasProperty(catalog.TypeRuntimeClassRequired, catalog.TypeSchedulerRequired)
}

// subscription takes the part of the spec that differs between installers.
func (w *writer) subscription(
	installer catalogv1.Installer, spec subscriptionSpec, notes ...string,
) *catalogv1.Instructions {
	spec.Package = w.Package.Name
	spec.Channel = w.Channel
	spec.Source = catalogName
	spec.SourceNamespace = catalogNamespace

	name := metadata{Name: w.Package.Name, Namespace: w.placement.namespace}
	var documents []string
	if w.placement.targets != nil {
		group := operatorGroupSpec{TargetNamespaces: w.placement.targets}
		documents = append(documents, document("operators.coreos.com/v1", "OperatorGroup", name, group))
	}
	documents = append(documents, document("operators.coreos.com/v1alpha1", "Subscription", name, spec))

	notes = append(w.placementNotes(), notes...)
	return &catalogv1.Instructions{
		Installer: installer,
		Text:      withNamespaces(append([]string{name.Namespace}, w.placement.targets...), documents...),
		Notes:     append(notes, "Set source to the name of your CatalogSource."),
		Pinned:    w.Pinned,
	}
}
