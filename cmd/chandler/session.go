package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/plain"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// A session is a command's connection to a cluster, with the flags that such commands share.
type session struct {
	*cobra.Command
	*kubeFlags
	// Cluster is set before the command's work begins.
	*reconciler.Cluster
	// catalogs is nil for a command that reads none.
	catalogs      *catalogFlags
	diffs, yes    bool
	allNamespaces bool
	timeout       time.Duration
}

// newSession adds the flags that choose a cluster and a namespace.
func newSession(command *cobra.Command) *session {
	s := &session{Command: command, kubeFlags: addKubeFlags(command)}
	command.Flags().StringVarP(&s.namespace, "namespace", "n", "", "use this namespace")
	return s
}

func (s *session) addCatalogFlags() { s.catalogs = addCatalogFlags(s.Command) }

// limitMirrorHelp is for a command whose plan must be the controller's, and so takes its mirrors for bundles.
func (s *session) limitMirrorHelp() {
	s.Flags().Lookup("mirror").Usage = "use TO for the sources below FROM, given as FROM=TO; may be repeated; " +
		"a catalog's bundles come from the controller's mirrors"
}

func (s *session) addAllNamespacesFlag() {
	s.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
}

func (s *session) addDiffFlag() {
	s.Flags().BoolVar(&s.diffs, "diff", false, "show how each field changes")
}

func (s *session) addConfirmationFlags() {
	s.Flags().BoolVarP(&s.yes, "yes", "y", false, "do not ask")
	s.Flags().DurationVar(&s.timeout, "timeout", 10*time.Minute, "stop waiting after this long")
}

// onConnect sets the command's work. That is given the command's one argument, or nothing.
func (s *session) onConnect(work func(name string) error) {
	s.RunE = func(_ *cobra.Command, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		if len(args) == 0 {
			return work("")
		}
		return work(args[0])
	}
}

func (s *session) connect() error {
	log.SetLogger(logr.Discard())
	config, namespace, err := s.loadKubeconfig()
	if err != nil {
		return err
	}
	s.namespace = namespace
	if s.allNamespaces {
		s.namespace = ""
	}

	options, err := s.clusterOptions()
	if err != nil {
		return err
	}
	s.Cluster, err = reconciler.Connect(s.Context(), config, options)
	return err
}

func (s *session) clusterOptions() (reconciler.ClusterOptions, error) {
	if s.catalogs == nil {
		return reconciler.ClusterOptions{Diffs: s.diffs}, nil
	}

	registry, err := s.catalogs.registry()
	if err != nil {
		return reconciler.ClusterOptions{}, err
	}
	named, err := s.catalogs.dialAll(s.Command)
	if err != nil {
		return reconciler.ClusterOptions{}, err
	}
	return reconciler.ClusterOptions{
		Registry: reconciler.Registry(registry),
		Catalogs: named,
		Open:     s.dialCatalogSource,
		Diffs:    s.diffs,
	}, nil
}

func (s *session) dialCatalogSource(_ context.Context, spec v1alpha1.CatalogSourceSpec) (*client.Client, error) {
	if spec.Address != "" {
		// Whoever can write a CatalogSource chooses its address, so that must not get the user's token.
		withoutToken := *s.catalogs.sourceFlags
		withoutToken.sourceTokenFile = ""
		return withoutToken.dial(s.Command, "grpc://"+spec.Address)
	}
	return s.catalogs.dial(s.Command, "docker://"+spec.Image)
}

// A progressFunc is told how each Subscription is getting on.
type progressFunc = func(subscription, message string)

// confirmAndRun shows a preview on w, asks, and then does the work.
func (s *session) confirmAndRun(
	w io.Writer, preview reconciler.Preview, work func(context.Context, progressFunc) error,
) error {
	printPreview(w, preview, s.diffs)
	if preview.Blocked() {
		return errors.New("nothing was changed")
	}
	if !s.confirm() {
		return errors.New("nothing was changed; to go ahead without being asked, pass --yes")
	}

	ctx, cancel := context.WithTimeout(s.Context(), s.timeout)
	defer cancel()
	return work(ctx, func(subscription, message string) {
		s.PrintErrln(plain.Text(subscription + ": " + message))
	})
}

func (s *session) confirm() bool {
	if s.yes {
		return true
	}
	s.PrintErr("Go ahead? [y/N] ")
	// If the input ends, what came before counts as the answer.
	line, _ := bufio.NewReader(s.InOrStdin()).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes"
}
