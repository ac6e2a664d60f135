package main

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

func manifestsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "manifests (--image REF | --crds-only | --chart DIR) [-- CONTROLLER-FLAG...]",
		Short: "Print Chandler's own installation, or write it as a Helm chart",
		Long: `Print Chandler's own installation, or write it as a Helm chart. A file that one
of the controller's flags names is read here, and mounted in its pods.`,
		Example: `  chandler manifests --image registry.example/chandler:v1 | kubectl apply --server-side -f -
  chandler manifests --image registry.example/chandler:v1 -- --public-key cosign.pub
  chandler manifests --image registry.example/chandler:v1 --chart charts/chandler`,
	}
	var installation reconciler.Installation
	flags := command.Flags()
	flags.StringVar(&installation.Image, "image", "", "run the controller from this image of Chandler")
	flags.BoolVar(&installation.Monitoring, "monitoring", false,
		"add a Service, a ServiceMonitor and alert rules, for the Prometheus Operator")
	chart := flags.String("chart", "", "write a Helm chart to this new `directory`")
	variables := flags.StringArray("env", nil,
		"give the controller the variable NAME=VALUE, such as HTTPS_PROXY; may be repeated")
	// Its value is not read, since an installation with no image is just that.
	flags.Bool("crds-only", false,
		"print only what a controller outside the cluster needs: the CRDs and two namespaces")
	command.MarkFlagsOneRequired("image", "crds-only", "chart")
	for _, other := range []string{"image", "chart", "monitoring"} {
		command.MarkFlagsMutuallyExclusive(other, "crds-only")
	}

	command.RunE = func(command *cobra.Command, args []string) error {
		installation.Env = map[string]string{}
		for _, variable := range *variables {
			name, value, _ := strings.Cut(variable, "=")
			installation.Env[name] = value
		}
		if err := addControllerArgs(command, &installation, args); err != nil {
			return err
		}
		if *chart != "" {
			return reconciler.WriteChart(*chart, installation)
		}
		return reconciler.WriteManifests(command.OutOrStdout(), installation)
	}
	return command
}

// addControllerArgs gives an installation the controller's flags, and the files that those name.
func addControllerArgs(command *cobra.Command, installation *reconciler.Installation, args []string) error {
	// A mistake is better found now than in a pod that keeps exiting.
	trial := controllerCommand()
	if err := trial.ParseFlags(args); err != nil || trial.Flags().NArg() > 0 {
		return usagef("the controller does not take %q", args)
	}

	installation.Args = args
	installation.Files = map[string][]byte{}
	for _, name := range []string{"ca-file", "public-key"} {
		flag := "--" + name
		local := trial.Flag(name).Value.String()
		content, err := readFlagFile(flag, local)
		if errors.Is(err, fs.ErrNotExist) && path.IsAbs(local) {
			const format = "warning: %s names %s, which is not here, so mount it in the pods yourself\n"
			command.PrintErrf(format, flag, local)
			continue
		}
		if err != nil {
			return err
		}
		if content != nil {
			installation.Files[name] = content
			setFlag(installation.Args, flag, path.Join(reconciler.FilesDir, name))
		}
	}
	return nil
}

// setFlag changes the value of a flag in a command line that has been parsed.
func setFlag(args []string, flag, value string) {
	for i, arg := range args {
		if arg == flag && i+1 < len(args) {
			args[i+1] = value
		}
		if strings.HasPrefix(arg, flag+"=") {
			args[i] = flag + "=" + value
		}
	}
}
