package clustertest

import (
	"fmt"
	"regexp"
)

// Extension is a ClusterExtension that is named after its package. filter and spec
// are more fields, in flow style, of its spec.source.catalog and of its spec.
func Extension(packageName, namespace, filter, spec string) string {
	const format = "{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: %s}, " +
		"spec: {namespace: %s, source: {sourceType: Catalog, catalog: {packageName: %[1]s, %[3]s}}, %s}}"
	return fmt.Sprintf(format, packageName, namespace, filter, spec)
}

// ClusterCatalog is one of an image. spec is more fields, in flow style.
func ClusterCatalog(name, image, spec string) string {
	const format = "{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: %s}, " +
		"spec: {source: {type: Image, image: {ref: %q}}, %s}}"
	return fmt.Sprintf(format, name, image, spec)
}

// AwaitCurrent is [Cluster.Await] for a condition, once that is about the object's latest spec.
func (c Cluster) AwaitCurrent(name, conditionType, pattern string) {
	c.Helper()
	generation := fmt.Sprintf(`{.status.conditions[?(@.type==%q)].observedGeneration} `, conditionType)
	c.Await(name, generation+Condition(conditionType), "(?s)^"+c.Get(name, "{.metadata.generation}")+" "+pattern)
}

// AwaitExtension is [Cluster.AwaitReady] for a ClusterExtension.
func (c Cluster) AwaitExtension(name, version string) {
	c.Helper()
	name = "clusterextension/" + name
	pattern := fmt.Sprintf(`^%s %s True`, c.Get(name, "{.metadata.generation}"), regexp.QuoteMeta(version))
	c.Await(name, "{.status.observedGeneration} {.status.install.bundle.version} "+Ready, pattern)
}
