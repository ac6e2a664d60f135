package catalogsource

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

const (
	defaultPollInterval = 15 * time.Minute
	minPollInterval     = 100 * time.Millisecond
	// defaultReadInterval is for an address with no registryPoll, as in OLM.
	defaultReadInterval = 30 * time.Minute
)

// validate says why Chandler cannot read a CatalogSource at all.
func validate(cs *v1alpha1.CatalogSource) error {
	if IsStored(cs.Spec) {
		return nil
	}
	if cs.Spec.SourceType != olm.SourceTypeGrpc {
		return fmt.Errorf(
			"the sourceType %q is not supported; build its content into an image with chandler build, and use grpc",
			cs.Spec.SourceType)
	}
	if cs.Spec.Address == "" && cs.Spec.Image == "" && templateOf(cs) == "" {
		return errors.New("it has neither an address nor an image; set one")
	}
	if cs.Spec.Connection != nil && cs.Spec.Address == "" {
		return errors.New("spec.connection is only for an address; for an image's registry, use spec.secrets")
	}
	return nil
}

// readInterval is how often to read an address. It is never zero, since opm's server does not tell of changes.
func readInterval(cs *v1alpha1.CatalogSource) time.Duration {
	interval, _ := pollInterval(cs)
	return cmp.Or(interval, defaultReadInterval)
}

// pollInterval is zero for no polling. As in OLM, one that is unreadable means the default, with a warning.
func pollInterval(cs *v1alpha1.CatalogSource) (interval time.Duration, warning string) {
	if cs.Spec.UpdateStrategy == nil || cs.Spec.UpdateStrategy.RegistryPoll == nil {
		return 0, ""
	}
	text := cs.Spec.UpdateStrategy.RegistryPoll.Interval
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return defaultPollInterval,
			fmt.Sprintf("the interval %q is not a duration such as 45m or 24h; using %s", text, defaultPollInterval)
	}
	return max(parsed, minPollInterval), ""
}
