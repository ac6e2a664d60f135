package olmv0

import (
	"context"
	"fmt"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A tenant is a namespace whose OperatorGroup names, or has named, a service account. Its record is a
// ConfigMap in the controller's namespace, out of the tenant's reach. The record outlasts the namespace
// too, since one that is made again, or restored from a backup, may get its Subscriptions before its group.
const (
	// tenantLabel holds the namespace's name.
	tenantLabel = "chandler.dev/tenant"
	// An administrator sets confinedAnnotation to "false" to let the namespace have the controller's rights.
	confinedAnnotation = "chandler.dev/confined"

	accountKey = "serviceAccount"
)

func tenantRecordKey(namespace string) client.ObjectKey {
	return client.ObjectKey{Namespace: kube.Namespace, Name: "chandler-tenant-" + namespace}
}

func tenantRecordCacheRule() cache.ByObject {
	hasLabel := must.Get(labels.NewRequirement(tenantLabel, selection.Exists, nil))
	return cache.ByObject{
		Namespaces: map[string]cache.Config{kube.Namespace: {}},
		Label:      labels.NewSelector().Add(*hasLabel),
	}
}

func newTenantRecord(namespace, account string) *corev1.ConfigMap {
	key := tenantRecordKey(namespace)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   key.Namespace,
			Name:        key.Name,
			Labels:      map[string]string{tenantLabel: namespace},
			Annotations: map[string]string{confinedAnnotation: "true"},
		},
		Data: map[string]string{accountKey: account},
	}
}

// isLifted takes only the exact value, since a mistyped one must not mean the less careful choice.
func isLifted(record *corev1.ConfigMap) bool {
	return record != nil && record.Annotations[confinedAnnotation] == "false"
}

// readTenantRecord returns nil if a namespace has none.
func readTenantRecord(ctx context.Context, c client.Reader, namespace string) (*corev1.ConfigMap, error) {
	record := &corev1.ConfigMap{}
	if err := c.Get(ctx, tenantRecordKey(namespace), record); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return record, nil
}

// TenantRecords names them all.
func TenantRecords(ctx context.Context, c client.Reader) ([]kube.Ref, error) {
	kind := corev1.SchemeGroupVersion.WithKind("ConfigMap")
	records := kube.MetadataList(kind)
	if err := c.List(ctx, records, client.InNamespace(kube.Namespace), client.HasLabels{tenantLabel}); err != nil {
		return nil, fmt.Errorf("cannot list the records of tenants: %w", err)
	}
	var refs []kube.Ref
	for _, record := range records.Items {
		refs = append(refs, kube.NewRef(kind, record.Namespace, record.Name))
	}
	return refs, nil
}

// readTenants returns the account of each tenant, by namespace. The live groups count too,
// since the controller may have yet to record an account that a proposed group takes away.
func readTenants(ctx context.Context, c client.Reader, groups []olmv1.OperatorGroup) (map[string]string, error) {
	var records corev1.ConfigMapList
	if err := c.List(ctx, &records, client.InNamespace(kube.Namespace), client.HasLabels{tenantLabel}); err != nil {
		return nil, fmt.Errorf("cannot list the records of tenants: %w", err)
	}
	accounts := map[string]string{}
	for i := range records.Items {
		if record := &records.Items[i]; !isLifted(record) {
			accounts[record.Labels[tenantLabel]] = record.Data[accountKey]
		}
	}
	for _, group := range groups {
		if group.Spec.ServiceAccountName != "" {
			accounts[group.Namespace] = group.Spec.ServiceAccountName
		}
	}
	return accounts, nil
}

// confine stops all change in a namespace that has had an account, and has none now. formerAccount may be empty.
func confine(scope install.Scope, namespace, formerAccount string) install.Scope {
	if formerAccount == "" || scope.ServiceAccount != "" {
		return scope
	}
	// Repair and removal go on in spite of a fault, and must not get the controller's rights.
	scope.ServiceAccount = formerAccount
	if scope.Fault != "" {
		return scope
	}

	key := tenantRecordKey(namespace)
	lift := fmt.Sprintf("kubectl annotate --overwrite -n %s configmap/%s %s=false",
		key.Namespace, key.Name, confinedAnnotation)
	scope.Fault = fmt.Sprintf("namespace %s has had the installing account %s, and no OperatorGroup names one now; "+
		"name one again, or run %q to install there with the controller's rights", namespace, formerAccount, lift)
	return scope
}
