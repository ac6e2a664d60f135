package revision

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A Record is all that a [Store] knew of one owner at some moment.
type Record struct {
	// Revisions has the oldest first.
	Revisions []*Revision
	// Deleted is set if the latest revision's Secret has gone. The revision stays in force
	// until [Store.Restore] or [Store.Drop] is called.
	Deleted bool
	// Unreadable lists the Secrets that could not be decoded.
	Unreadable []Unreadable
	// StoredAt is when the latest revision's Secret was created, by the API server's clock.
	StoredAt time.Time
	// IsCopy is set if that was restored from a backup, until [Store.Confirm] is called.
	IsCopy bool

	// uid is that of the latest revision's Secret.
	uid types.UID
}

// Unreadable is the Secret of a revision that could not be decoded.
type Unreadable struct {
	Secret string
	Number int64
	Err    error
}

// Latest returns the revision in force, or nil.
func (r Record) Latest() *Revision {
	if len(r.Revisions) == 0 {
		return nil
	}
	return r.Revisions[len(r.Revisions)-1]
}

// Numbered returns the revision of that number, or nil.
func (r Record) Numbered(number int64) *Revision {
	for _, revision := range r.Revisions {
		if revision.Number == number {
			return revision
		}
	}
	return nil
}

// Damage returns an [install.DamagedError] if the revision in force is one that cannot be read.
// An older one that cannot be read costs only its place in the history.
func (r Record) Damage() error {
	for _, unreadable := range r.Unreadable {
		if unreadable.Number < r.Latest().ID().Number {
			continue
		}
		damage := &install.DamagedError{
			Fault: fmt.Sprintf("the revision in Secret %s/%s is unreadable (%v), so what runs is left as it is",
				kube.Namespace, unreadable.Secret, unreadable.Err),
			Remedy: "restore that Secret from a backup, or delete it to have it rebuilt from the catalog",
		}
		if isTooNew(unreadable.Err) {
			damage.Remedy = "upgrade Chandler"
		}
		return damage
	}
	return nil
}
