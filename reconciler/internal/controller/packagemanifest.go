package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	catalogclient "github.com/chandler-dev/chandler/client"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const contentAnnotation = "chandler.dev/content"

var packageManifest = kube.Ref{APIVersion: "packages.operators.coreos.com/v1", Kind: "PackageManifest"}

// packageStatus has the shape that OLM's package server gives it.
type packageStatus struct {
	CatalogSource            string           `json:"catalogSource"`
	CatalogSourceDisplayName string           `json:"catalogSourceDisplayName"`
	CatalogSourcePublisher   string           `json:"catalogSourcePublisher"`
	CatalogSourceNamespace   string           `json:"catalogSourceNamespace"`
	Provider                 olm.AppLink      `json:"provider"`
	PackageName              string           `json:"packageName"`
	DefaultChannel           string           `json:"defaultChannel"`
	Channels                 []packageChannel `json:"channels"`
	Deprecation              *deprecation     `json:"deprecation,omitempty"`
}

type packageChannel struct {
	Name           string         `json:"name"`
	CurrentCSV     string         `json:"currentCSV"`
	CurrentCSVDesc csvDescription `json:"currentCSVDesc"`
	Entries        []channelEntry `json:"entries"`
	Deprecation    *deprecation   `json:"deprecation,omitempty"`
}

type channelEntry struct {
	Name        string       `json:"name"`
	Version     string       `json:"version"`
	Deprecation *deprecation `json:"deprecation,omitempty"`
}

type csvDescription struct {
	DisplayName    string            `json:"displayName"`
	Version        string            `json:"version"`
	Provider       olm.AppLink       `json:"provider"`
	Annotations    map[string]string `json:"annotations"`
	Description    string            `json:"description,omitempty"`
	Keywords       []string          `json:"keywords,omitempty"`
	InstallModes   []olm.InstallMode `json:"installModes,omitempty"`
	MinKubeVersion string            `json:"minKubeVersion,omitempty"`
	RelatedImages  []string          `json:"relatedImages,omitempty"`
}

type deprecation struct {
	Message string `json:"message"`
}

func deprecated(message string) *deprecation {
	if message == "" {
		return nil
	}
	return &deprecation{message}
}

// keepListed lists the packages of each snapshot that arrives, and keeps trying until it has.
func (s *sources) keepListed(ctx context.Context, cs *v1alpha1.CatalogSource, server *catalogclient.Client, latest <-chan *catalogclient.Snapshot) {
	var snapshot *catalogclient.Snapshot
	for retry := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return
		case snapshot = <-latest:
		case <-retry:
		}
		retry = nil
		if err := s.listPackages(ctx, cs, server, snapshot); err != nil && ctx.Err() == nil {
			logger(ctx).Error(err, "cannot list the packages", "catalog", client.ObjectKeyFromObject(cs))
			retry = time.After(maxBackoff)
		}
	}
}

// listPackages makes a catalog's PackageManifests those of a snapshot, or of none.
func (s *sources) listPackages(ctx context.Context, cs *v1alpha1.CatalogSource, server *catalogclient.Client, snapshot *catalogclient.Snapshot) error {
	s.listing.Lock()
	defer s.listing.Unlock()
	c, existing := s.controller.Client, kube.MetadataList(packageManifest.GVK())
	if err := c.List(ctx, existing, client.InNamespace(cs.Namespace)); err != nil {
		return err
	}
	ours, taken := map[string]metav1.PartialObjectMetadata{}, map[string]bool{}
	for _, o := range existing.Items {
		if taken[o.Name] = true; len(o.OwnerReferences) > 0 && o.OwnerReferences[0].Name == cs.Name {
			ours[o.Labels[kube.PackageLabel]] = o
		}
	}
	for i := 0; snapshot != nil && i < len(snapshot.Catalog.Packages); i++ {
		p := snapshot.Catalog.Packages[i]
		have, ref := ours[p.Name], packageManifest
		delete(ours, p.Name)
		content := kube.Hash([]string{snapshot.PackageDigest(p.Name), string(cs.UID), cs.Spec.DisplayName, cs.Spec.Publisher})
		if ref.Namespace, ref.Name = cs.Namespace, cmp.Or(have.Name, p.Name); have.Name == "" && taken[p.Name] {
			ref.Name += "." + cs.Name
		}
		if have.Annotations[contentAnnotation] == content {
			continue
		}
		o, err := describePackage(ref, cs, p, func(b *catalog.Bundle) (*catalogv1.Bundle, error) { return server.Describe(ctx, snapshot, b) })
		if err == nil {
			o.SetAnnotations(map[string]string{contentAnnotation: content})
			_, err = kube.Apply(ctx, c, o, catalogManager)
		}
		if err != nil {
			return err
		}
	}
	for _, o := range ours {
		o.SetGroupVersionKind(packageManifest.GVK())
		if err := client.IgnoreNotFound(c.Delete(ctx, &o)); err != nil {
			return err
		}
	}
	return nil
}

func describePackage(ref kube.Ref, cs *v1alpha1.CatalogSource, p *catalog.Package, describe func(*catalog.Bundle) (*catalogv1.Bundle, error)) (*unstructured.Unstructured, error) {
	status := packageStatus{
		CatalogSource: cs.Name, CatalogSourceNamespace: cs.Namespace, CatalogSourceDisplayName: cs.Spec.DisplayName, CatalogSourcePublisher: cs.Spec.Publisher,
		PackageName: p.Name, DefaultChannel: p.DefaultChannel, Deprecation: deprecated(p.Deprecation),
	}
	for _, c := range p.Channels {
		name, err := c.Head()
		if err != nil {
			continue
		}
		head, err := describe(p.Bundle(name))
		if err != nil {
			return nil, err
		}
		channel := packageChannel{Name: c.Name, CurrentCSV: name, CurrentCSVDesc: describeCSV(head), Deprecation: deprecated(c.Deprecation)}
		for _, e := range slices.SortedFunc(slices.Values(c.Entries), func(a, b catalog.Entry) int { return catalog.Compare(p.Bundle(b.Name), p.Bundle(a.Name)) }) {
			channel.Entries = append(channel.Entries, channelEntry{e.Name, p.Bundle(e.Name).Version.String(), deprecated(p.Bundle(e.Name).Deprecation)})
		}
		// The long description is given once, since a package may have dozens of channels.
		if c.Name == p.DefaultChannel {
			status.Provider, channel.CurrentCSVDesc.Description = channel.CurrentCSVDesc.Provider, head.GetDescription()
		}
		status.Channels = append(status.Channels, channel)
	}
	o, labels := ref.Object(), map[string]string{kube.PackageLabel: p.Name, "catalog-namespace": cs.Namespace}
	if validation.IsValidLabelValue(cs.Name) == nil {
		labels["catalog"] = cs.Name
	}
	o.SetLabels(labels)
	o.SetOwnerReferences(podMeta(cs).OwnerReferences)
	var err error
	o.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	return o, err
}

func describeCSV(b *catalogv1.Bundle) csvDescription {
	described := csvDescription{
		DisplayName: b.GetDisplayName(), Version: b.GetVersion(), Provider: olm.AppLink{Name: b.GetProvider()}, Keywords: b.GetKeywords(),
		MinKubeVersion: b.GetNeeds().GetMinKubeVersion(), RelatedImages: b.GetRelatedImages(),
		Annotations: map[string]string{"description": b.GetSynopsis(), "categories": strings.Join(b.GetCategories(), ","), "capabilities": b.GetCapabilityLevel()},
	}
	for _, mode := range []olm.InstallModeType{olm.InstallModeTypeOwnNamespace, olm.InstallModeTypeSingleNamespace, olm.InstallModeTypeMultiNamespace, olm.InstallModeTypeAllNamespaces} {
		described.InstallModes = append(described.InstallModes, olm.InstallMode{Type: mode, Supported: slices.Contains(b.GetNeeds().GetInstallModes(), string(mode))})
	}
	return described
}
