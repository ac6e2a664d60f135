package reconciler_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// No controller runs here, and no catalog is opened, so these registries are only names.
func TestPreviewOfCatalogsWrittenForOLM(t *testing.T) {
	t.Parallel()
	c, plane := clustertest.Start(t)
	c.Apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: aggregate-olm-edit}}")
	c.AddCatalog("amazon", "image: 0.dkr.ecr.nowhere-1.amazonaws.com/catalog")
	c.AddCatalog("azure", `image: example.azurecr.io/catalog, secrets: [""]`)
	c.AddCatalog("google", "image: nowhere-docker.pkg.dev/example/catalog")
	c.AddCatalog("logged-in", "image: example.azurecr.io/catalog, secrets: [pull]")
	c.AddCatalog("own", "image: registry.example/catalog, grpcPodConfig: {extractContent: {catalogDir: /configs}}")
	c.Apply(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, spec: {sourceType: grpc}, metadata: {
  name: template, annotations: {olm.catalogImageTemplate: "registry.example/catalog:v{kube_major_version}"}}}`)

	var images []string
	commands, err := reconciler.Connect(t.Context(), plane.Config, reconciler.ClusterOptions{
		Catalogs: map[string]*client.Client{"gogle": nil},
		Open: func(_ context.Context, spec v1alpha1.CatalogSourceSpec) (*client.Client, error) {
			images = append(images, spec.Image)
			return nil, errors.New("not opened")
		},
	})
	c.Check(err)
	preview, err := commands.Plan(t.Context(), &reconciler.Declared{})
	c.Check(err)

	expect(t, preview.Warnings, `--catalog gogle is not used, .*did you mean "google"`)
	expect(t, images, `registry.example/catalog:v1\b`)
	expect(t, strings.Join(preview.Plans[0].Notes, "\n"), "^"+
		"CatalogSource default/amazon .*cloud identity.*\n"+
		"CatalogSource default/azure .*cloud identity.*\n"+
		"CatalogSource default/google .*cloud identity.*$")
}
