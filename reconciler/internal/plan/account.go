package plan

import (
	"cmp"

	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// AccountOf returns who acts for a revision now. Empty means the controller. The namespace's
// account comes first, since the revision may be from before the namespace had one.
func (p Planner) AccountOf(r *revision.Revision) string {
	if p.Account == nil {
		return r.Settings.ServiceAccount
	}
	return cmp.Or(p.Account(r.Owner.Namespace), r.Settings.ServiceAccount)
}

// HasOwnAccount reports whether who acts for a revision is only its request's choice, and binds no tenant.
func (p Planner) HasOwnAccount(r *revision.Revision) bool {
	return r.Settings.OwnAccount && (p.Account == nil || p.Account(r.Owner.Namespace) == "")
}
