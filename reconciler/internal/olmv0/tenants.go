package olmv0

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The adapter remembers a tenant as soon as it sees its account, so that nothing
// waits for the record to be written. It forgets one only when an administrator says so.

// watchTenants follows their records. The handler of OperatorGroups finds new tenants.
func (a *Adapter) watchTenants(ctx context.Context) error {
	err := kube.OnChange(ctx, a.Cache, &corev1.ConfigMap{}, func(before, after *corev1.ConfigMap) {
		a.observeTenantRecord(ctx, before, after)
	})
	if err != nil {
		return err
	}
	return a.rememberFromRevisions(ctx)
}

func (a *Adapter) observeTenantRecord(ctx context.Context, before, after *corev1.ConfigMap) {
	if after == nil {
		// Deleting a record lifts nothing. It is written again.
		a.tenantRecords.Add(before.Labels[tenantLabel])
		return
	}
	namespace := after.Labels[tenantLabel]
	switch {
	case isLifted(after) && !isLifted(before):
		a.setTenantAccount(ctx, namespace, "")
	case !isLifted(after) && a.tenantAccount(namespace) == "":
		a.setTenantAccount(ctx, namespace, after.Data[accountKey])
	}
	a.tenantRecords.Add(namespace)
}

// rememberFromRevisions finds the tenants that have no record: it was lost, or an earlier release made their installs.
func (a *Adapter) rememberFromRevisions(ctx context.Context) error {
	for owner, r := range a.Store.Installed() {
		if r.Settings.ServiceAccount == "" || r.Settings.OwnAccount || a.tenantAccount(owner.Namespace) != "" {
			continue
		}
		record, err := readTenantRecord(ctx, a.Cache, owner.Namespace)
		if err != nil {
			return err
		}
		if !isLifted(record) {
			a.setTenantAccount(ctx, owner.Namespace, r.Settings.ServiceAccount)
		}
	}
	return nil
}

// tenantAccount returns the last account that a namespace has had. It is empty if that is no tenant.
func (a *Adapter) tenantAccount(namespace string) string {
	a.scopesMutex.RLock()
	defer a.scopesMutex.RUnlock()
	return a.tenants[namespace]
}

// setTenantAccount remembers a tenant or, with no account, forgets it. A group that names an account overrules both.
func (a *Adapter) setTenantAccount(ctx context.Context, namespace, account string) {
	a.scopesMutex.Lock()
	defer a.scopesMutex.Unlock()
	a.remember(namespace, account)
	a.updateScope(ctx, namespace)
}

// remember has the record brought up to date too. The caller holds scopesMutex.
func (a *Adapter) remember(namespace, account string) {
	if a.tenants[namespace] == account {
		return
	}
	a.tenants[namespace] = account
	a.tenantRecords.Add(namespace)
}

// syncTenantRecord makes a namespace's record say what is remembered. If it does already, no request is sent.
func (a *Adapter) syncTenantRecord(ctx context.Context, namespace string) (reconcile.Result, error) {
	account := a.tenantAccount(namespace)
	if account == "" {
		return reconcile.Result{}, nil
	}
	record, err := readTenantRecord(ctx, a.Cache, namespace)
	if err != nil {
		return reconcile.Result{}, err
	}
	if record != nil && !isLifted(record) && record.Data[accountKey] == account {
		return reconcile.Result{}, nil
	}

	o, err := kube.Unstructured(newTenantRecord(namespace, account))
	if err != nil {
		return reconcile.Result{}, err
	}
	if _, err := kube.Apply(ctx, a.Cluster, o, "chandler"); err != nil {
		return reconcile.Result{}, fmt.Errorf("cannot write %s: %w", kube.RefOf(o), err)
	}
	return reconcile.Result{}, nil
}
