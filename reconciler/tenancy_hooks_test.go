package reconciler_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"regexp"
)

// A tenant writes Helm's record itself, and so can name any object as a hook that Helm has left.
func sweepsNoForeignHookWithTheNamespace(t *tenant) {
	const hook = `{apiVersion: v1, kind: ServiceAccount,
  metadata: {name: cleaner, namespace: not-hooked, annotations: {helm.sh/hook: pre-delete}}}`
	t.In("not-hooked").Apply(hook)

	var release bytes.Buffer
	zipped := gzip.NewWriter(&release)
	fmt.Fprintf(zipped, `{"name": "sly", "version": 1, "chart": {"metadata": {"name": "sly", "version": "1.0.0"}},
  "manifest": %q, "hooks": [{"manifest": %q}]}`, configMap("sly", ""), hook)
	t.Check(zipped.Close())

	person := t.confine(allVerbs)
	person.Apply(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, stringData: {release: %q},
  metadata: {name: sh.helm.release.v1.sly.v1, labels: {owner: helm, name: sly, status: deployed, version: "1"}}}`,
		base64.StdEncoding.EncodeToString(release.Bytes()))
	t.publishCharts(simpleChart("sly"))
	person.Subscribe("sly", t.catalog, "adopt: true")
	t.AwaitReady("sly", "1.0.0")

	record := regexp.MustCompile(`\S*sly\S*revision\S*`).FindString(t.Get("olm/secrets/?chandler.dev/stores", names))
	expect(t, record, "sly")
	person.Delete("namespace/" + t.Namespace)
	t.AwaitGone("olm/secret/" + record)
	t.Expect("not-hooked/serviceaccount/cleaner", "{.kind}", "ServiceAccount")
}
