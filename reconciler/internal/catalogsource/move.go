package catalogsource

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
)

// cloudImage matches the registries of Amazon, Google and Azure, which commonly admit nodes by their identity.
var cloudImage = regexp.MustCompile(
	`^([^/]+\.ecr[.-][^/]+\.amazonaws\.com(\.cn)?|([^/]+\.)?gcr\.io|[^/]+\.pkg\.dev|[^/]+\.azurecr\.(io|cn|us))/`)

// MoveWarnings says which CatalogSources may work under OLM, and not under Chandler.
func MoveWarnings(sources []v1alpha1.CatalogSource) []string {
	var warnings []string
	for _, cs := range sources {
		if cs.Spec.Address != "" {
			continue
		}
		hasSecret := slices.ContainsFunc(cs.Spec.Secrets, func(name string) bool { return name != "" })
		if cloudImage.MatchString(cs.Spec.Image) && !hasSecret {
			warnings = append(warnings, fmt.Sprintf("CatalogSource %s is on a cloud's registry, and has no secrets; %s",
				nameOf(&cs), fetch.CloudIdentityAdvice))
		}
	}
	return warnings
}
