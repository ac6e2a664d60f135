package reconciler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// PlanRestore plans to create what [Cluster.Backup] has written, and to wait until the controller has installed it.
// Nothing that exists is changed, so a restore that was cut short can be run again.
func (c *Cluster) PlanRestore(ctx context.Context, data []byte) (*Proposal, error) {
	if c.isTenant {
		return nil, errNeedsAdministrator
	}
	b, err := parseBackup(data)
	if err != nil {
		return nil, err
	}
	if err := c.checkHasChandler(); err != nil {
		return nil, err
	}
	if err := checkControllerIsCurrent(c.fetcher.Site); err != nil {
		return nil, err
	}

	p := Plan{Verb: "restore", Reason: "the controller then installs each Subscription as its last revision has it"}
	var missing []*unstructured.Unstructured
	for _, o := range b.Objects {
		live, err := kube.Get(ctx, c.cluster, kube.RefOf(o))
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", kube.RefOf(o), err)
		}
		if live == nil {
			missing = append(missing, o)
		}
		addRestoreStep(&p, o, live)
		noteAccount(&p, o)
		if isRequester(o) && asRequester(o).Spec.Paused {
			const format = "%s is paused, so nothing of it is installed until you unset spec.paused"
			p.Notes = append(p.Notes, fmt.Sprintf(format, asRequester(o)))
		}
	}

	run := func(ctx context.Context, progress func(subscription, message string)) error {
		for _, o := range missing {
			if err := c.cluster.Create(ctx, o.DeepCopy()); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("cannot create %s: %w", kube.RefOf(o), err)
			}
		}
		return c.awaitRestored(ctx, b.Objects, progress)
	}
	return &Proposal{Preview: Preview{Plans: []Plan{p}}, run: run}, nil
}

// noteAccount warns of an installing account, without whose roles nothing is installed there.
func noteAccount(p *Plan, o *unstructured.Unstructured) {
	account, _, _ := unstructured.NestedString(o.Object, "spec", "serviceAccountName")
	namespace := o.GetNamespace()
	if o.GetKind() == apiv1.ClusterExtensionKind {
		request := asRequester(o).request()
		account, namespace = request.ServiceAccount, request.Owner.Namespace
	}
	if account == "" {
		return
	}
	const format = "a backup has no roles, and the installs in %s wait for those of the account %s; " +
		"apply them again, or print them with chandler rbac"
	p.Notes = append(p.Notes, fmt.Sprintf(format, namespace, account))
}

var backupStart = regexp.MustCompile(`^\s*\{\s*("warning":\s*"[^"]*",\s*)?"chandlerBackup":`)

// IsBackup reports whether some data is, or is the start of, what [Cluster.Backup] writes.
func IsBackup(data []byte) bool { return backupStart.Match(data) }

func parseBackup(data []byte) (backup, error) {
	// A tool may have put the keys in another order, so this asks less than IsBackup does.
	if !bytes.Contains(data, []byte(`"chandlerBackup"`)) {
		return backup{}, errors.New("it is no backup; make one with chandler state backup")
	}
	var b backup
	err := json.Unmarshal(data, &b)
	// A later format need not fit this type, so its number is looked at before the error.
	if b.Format > backupFormat {
		const format = "the backup has format %d, and this Chandler reads up to %d; use a later one"
		return backup{}, fmt.Errorf(format, b.Format, backupFormat)
	}
	if err != nil {
		return backup{}, fmt.Errorf("the backup is damaged or cut short (%w); use another", err)
	}
	for _, o := range b.Objects {
		if o == nil || o.GetName() == "" {
			return backup{}, errors.New("the backup is damaged, since one of its objects has no name; use another")
		}
	}
	return b, nil
}

// addRestoreStep plans for one object of a backup. live is nil if the cluster lacks it.
func addRestoreStep(p *Plan, saved, live *unstructured.Unstructured) {
	step := Step{Action: plan.Unchanged, Ref: kube.RefOf(saved)}
	isSame := func(field string) bool { return equality.Semantic.DeepEqual(saved.Object[field], live.Object[field]) }
	switch {
	case live == nil:
		step.Action = plan.Create
	case isSame("spec") && isSame("data"):
		// It has been restored before.
	case saved.GetLabels()[revision.RoleLabel] == revision.RoleRecord:
		p.Blockers = append(p.Blockers, fmt.Sprintf("%s is another revision than the backup's, so its package "+
			"has a history of its own here; uninstall that first", step.Ref))
	case step.Ref == serviceca.AuthoritySecret():
		step.Cautions = []string{"this cluster has another service CA, which stays; clients must trust that one"}
	default:
		step.Cautions = []string{"it differs from the backup's, and stays as it is"}
	}
	p.Steps = append(p.Steps, step)
}

func (c *Cluster) awaitRestored(
	ctx context.Context, objects []*unstructured.Unstructured, progress func(subscription, message string),
) error {
	for _, o := range objects {
		if !isRequester(o) {
			continue
		}
		key := olmv0.NameOf(o)
		if asRequester(o).Spec.Paused {
			progress(key.String(), "it is paused, so nothing is installed until you unset spec.paused")
			continue
		}
		f := follower{Cluster: c, key: key, leavesApproval: true, progress: progress}
		if err := f.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}
