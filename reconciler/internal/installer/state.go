package installer

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// A state is what this process remembers of one install. Losing it costs only writes that
// change nothing. It belongs to the install's passes, which never overlap.
type state struct {
	// planning is the one field that other installs use. The members of a group take that of its first.
	planning sync.Mutex

	// request is the one that is served, or was last.
	request        types.UID
	requestCreated time.Time
	// gone is one that the API server no longer has, though the cache may.
	gone *install.Request
	// served is the last request that a revision was found or recorded for.
	served types.UID

	// justRecorded saves the next pass reading back what this one has stored.
	justRecorded *recordedObjects
	rollout      *rollout
	// migrated and anchorsChecked mark the steps that are needed only once.
	migrated       bool
	anchorsChecked bool
	// sawAnchor is set once the anchor of an install that has no request has been seen to exist.
	sawAnchor bool

	// readyFor is the generation that was last reported as ready, or zero.
	readyFor int64
	// fetchingSince is when the install began to wait for the pool.
	fetchingSince time.Time
	// upgradeWait is what last kept an upgrade back for a moment, and upgradeWaitsSince when that began.
	upgradeWait       upgradeWait
	upgradeWaitsSince time.Time
	// refusedRebuildFor is the generation for which a rebuilt record was first found to change what runs.
	refusedRebuildFor int64
	// blockedDelay is the last wait before a blocked step was tried again.
	blockedDelay time.Duration
}

type upgradeWait struct {
	bundle string
	grace  time.Duration
}

// recordedObjects are the rendered objects of one revision.
type recordedObjects struct {
	of      install.RevisionID
	objects []*unstructured.Unstructured
}

func (in *Installer) stateOf(owner install.Owner) *state {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.states[owner] == nil {
		in.states[owner] = &state{}
	}
	return in.states[owner]
}

// forget drops all that is remembered of an install that has no revision any more.
func (in *Installer) forget(owner install.Owner) {
	in.mutex.Lock()
	delete(in.states, owner)
	in.mutex.Unlock()
	in.ledger.forget(owner)
	in.Nodes.Forget(owner)
	repairs.DeleteLabelValues(owner.Namespace, owner.Package)
}

// wakeAllIn wakes the installs of a namespace that have had a pass.
func (in *Installer) wakeAllIn(namespace string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for owner := range in.states {
		if owner.Namespace == namespace {
			in.queue.Add(owner)
		}
	}
}
