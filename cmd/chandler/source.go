package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder"
)

const sourceHelp = `A SOURCE is a bundle directory or a tree of them, a package-manifest directory, a
file-based catalog, a template, a catalog.db, an index.db of opm's, an OCI layout,
docker://REF or grpc://HOST:PORT.`

// registryFlags say how to reach image registries.
type registryFlags struct {
	plainHTTP         bool
	caFile, publicKey string
}

func (f *registryFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.plainHTTP, "use-http", false, "allow registries that speak plain HTTP")
	flags.StringVar(&f.caFile, "ca-file", "", "also trust the certificate authorities in this PEM `file`")
	flags.StringVar(&f.publicKey, "public-key", "", "use only images that cosign signed with the key in this `file`")
}

func readOptional(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err == nil && len(data) == 0 {
		err = errors.New(path + " is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return data, nil
}

func (f *registryFlags) read() (indexbuilder.Registry, error) {
	ca, errCA := readOptional("--ca-file", f.caFile)
	key, errKey := readOptional("--public-key", f.publicKey)
	return indexbuilder.Registry{PlainHTTP: f.plainHTTP, CA: ca, PublicKey: key}, errors.Join(errCA, errKey)
}

// sourceFlags say how to read a SOURCE.
type sourceFlags struct {
	registryFlags
	indexbuilder.Options
	sourceTLS       bool
	sourceTokenFile string
}

func addSourceFlags(command *cobra.Command) *sourceFlags {
	f, flags := &sourceFlags{}, command.Flags()
	f.add(command)
	flags.BoolVar(&f.KeepGoing, "keep-going", false, "leave out and list what is broken, in place of failing")
	flags.BoolVar(&f.sourceTLS, "source-tls", false, "use TLS for grpc:// sources")
	flags.StringVar(&f.sourceTokenFile, "source-token-file", "", "send the bearer token in this `file` to grpc:// sources")
	if dir, err := os.UserCacheDir(); err == nil {
		f.CacheDir = filepath.Join(dir, "chandler")
	}
	flags.StringVar(&f.CacheDir, "cache-dir", f.CacheDir, "keep what was read and pulled in this `directory`; \"\" keeps nothing")
	flags.Lookup("cache-dir").DefValue = "the user's cache"
	return f
}

func (f *sourceFlags) options(command *cobra.Command) (indexbuilder.Options, error) {
	options := f.Options
	options.Progress = showProgress(command.ErrOrStderr())
	token, errToken := readOptional("--source-token-file", f.sourceTokenFile)
	var err error
	if options.Registry, err = f.read(); token != nil {
		options.Dial = append(options.Dial, client.WithToken(strings.TrimSpace(string(token))))
	}
	if config := (&tls.Config{}); f.sourceTLS {
		if options.Registry.CA != nil {
			config.RootCAs = x509.NewCertPool()
			config.RootCAs.AppendCertsFromPEM(options.Registry.CA)
		}
		options.Dial = append(options.Dial, client.WithTLS(config))
	}
	return options, errors.Join(err, errToken)
}

// load reads sources, and prints their findings.
func (f *sourceFlags) load(command *cobra.Command, sources ...string) (indexbuilder.Result, error) {
	options, err := f.options(command)
	if err != nil {
		return indexbuilder.Result{}, err
	}
	// A catalog is mostly bytes, which cost the collector little.
	setGCPercent(70)
	result, err := indexbuilder.Load(command.Context(), sources, options)
	return result, reportFindings(command, result.Findings, err)
}

// reportFindings prints findings. Errors that did not stop the work are things left out.
func reportFindings(command *cobra.Command, findings catalog.Findings, err error) error {
	_, refused := errors.AsType[*catalog.FindingsError](err)
	for _, f := range findings {
		if f.Severity == catalog.Error && err == nil {
			f.Severity = "left out"
		}
		command.PrintErrln(printable(f.String()))
	}
	if refused && len(findings) > 0 {
		command.PrintErrln(countFindings(findings))
		return errReported
	}
	return err
}

func countFindings(findings catalog.Findings) string {
	return count(findings.Count(catalog.Error), "error") + ", " + count(findings.Count(catalog.Warning), "warning")
}

func isTerminal[T any](stream T) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress draws a bar on a terminal, and elsewhere prints a line now and then. A quick step shows nothing.
func showProgress(w io.Writer) func(step string, done, total int) {
	var bar *progressbar.ProgressBar
	var current string
	var shown time.Time
	return func(step string, done, total int) {
		if step != current {
			current, shown, bar = step, time.Now(), nil
		}
		switch waited := time.Since(shown); {
		case bar != nil:
			_ = bar.Set(done)
		case isTerminal(w) && waited > 300*time.Millisecond && done < total:
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(step),
				progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionThrottle(100*time.Millisecond))
		case waited > 5*time.Second:
			fmt.Fprintf(w, "%s: %d of %d\n", step, done, total)
			shown = time.Now()
		}
	}
}
