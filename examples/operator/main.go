// Operator is the program behind the example bundles. Its first argument
// chooses what it is:
//
//	greeter      turns each Greeting into a Deployment, and serves their webhook
//	phrasebook   writes a sample into the status of each Phrase
//	task-runner  runs each Task as a Job
//	say TEXT     serves TEXT over HTTP; a Greeting's pods run this
//	pause TIME   waits, and then ends well; the example chart's hooks run this
//
// It knows nothing of Chandler, and relies only on what OLM gives an operator:
// its target namespaces and a serving certificate.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

var operators = map[string]func(context.Context, ctrl.Manager) error{
	"greeter":     runGreeter,
	"phrasebook":  runPhrasebook,
	"task-runner": runTaskRunner,
}

func run(ctx context.Context, args []string) error {
	if len(args) >= 2 && args[0] == "say" {
		return say(ctx, args[1])
	}
	if len(args) == 2 && args[0] == "pause" {
		duration, err := time.ParseDuration(args[1])
		time.Sleep(duration)
		return err
	}
	if len(args) != 1 || operators[args[0]] == nil {
		return errors.New("usage: operator greeter | phrasebook | task-runner | say TEXT | pause TIME")
	}

	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Cache:   cache.Options{DefaultNamespaces: watchedNamespaces()},
		Metrics: metrics.Options{BindAddress: "0"},
	})
	if err != nil {
		return err
	}
	return operators[args[0]](ctx, manager)
}

// watchedNamespaces returns nil for all namespaces.
func watchedNamespaces() map[string]cache.Config {
	targets := os.Getenv("WATCH_NAMESPACE")
	if targets == "" {
		return nil
	}
	namespaces := map[string]cache.Config{}
	for namespace := range strings.SplitSeq(targets, ",") {
		namespaces[namespace] = cache.Config{}
	}
	return namespaces
}
