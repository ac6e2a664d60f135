package olmv0

import (
	"sync"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/internal/must"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Scheme has Kubernetes's types and OLM's, with Chandler's own in place of those that it extends.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := kube.NewScheme()
	must.Do(v1alpha1.AddToScheme(scheme))
	must.Do(apiv1.AddToScheme(scheme))
	must.Do(olmv1.AddToScheme(scheme))
	must.Do(olmv2.AddToScheme(scheme))
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &olm.InstallPlan{}, &olm.InstallPlanList{})
	return scheme
})
