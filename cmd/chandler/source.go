package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder"
)

const sourceHelp = `A SOURCE is a bundle directory or a tree of them, a package-manifest directory, a
file-based catalog, a template, a catalog.db, an index.db of opm's, an OCI layout,
docker://REF, grpc://HOST:PORT, or - for a catalog or a template on standard input.
A Helm chart is a directory, a .tgz, a tree of either, oci://REF, or https://HOST/index.yaml.`

// registryFlags say how to reach image registries.
type registryFlags struct {
	plainHTTP, skipTLSVerify bool
	caFile, publicKey        string
}

func (f *registryFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.plainHTTP, "use-http", false, "allow registries that speak plain HTTP")
	flags.StringVar(&f.caFile, "ca-file", "", "also trust the certificate authorities in this PEM `file`")
	flags.StringVar(&f.publicKey, "public-key", "", "use only images that cosign signed with the key in this `file`")
}

func (f *registryFlags) registry() (indexbuilder.Registry, error) {
	ca, err := readFlagFile("--ca-file", f.caFile)
	if err != nil {
		return indexbuilder.Registry{}, err
	}
	key, err := readFlagFile("--public-key", f.publicKey)
	if err != nil {
		return indexbuilder.Registry{}, err
	}
	return indexbuilder.Registry{
		PlainHTTP:     f.plainHTTP,
		SkipTLSVerify: f.skipTLSVerify,
		CA:            ca,
		PublicKey:     key,
	}, nil
}

// readFlagFile reads the file that a flag names, which must not be empty. It returns nil if the flag is not set.
func readFlagFile(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(data) == 0 {
		return nil, fmt.Errorf("%s: %s is empty", flag, path)
	}
	return data, nil
}

// sourceFlags say how to read a SOURCE.
type sourceFlags struct {
	registryFlags
	indexbuilder.Options
	sourceTLS       bool
	sourceTokenFile string
}

// addPullFlags adds only those that say how to pull images.
func addPullFlags(command *cobra.Command) *sourceFlags {
	f := &sourceFlags{}
	f.add(command)

	flags := command.Flags()
	flags.BoolVar(&f.skipTLSVerify, "skip-tls-verify", false, "accept any certificate from a registry")
	flags.StringArrayVar(&f.Mirrors, "mirror", nil,
		"use TO for the images below FROM, given as FROM=TO; FROM may be *; may be repeated")
	flags.StringVar(&f.CacheDir, "cache-dir", defaultCacheDir(),
		"keep what was read and pulled in this `directory`; \"\" keeps nothing")
	flags.Lookup("cache-dir").DefValue = "the user's cache"
	return f
}

func addSourceFlags(command *cobra.Command) *sourceFlags {
	f := addPullFlags(command)
	flags := command.Flags()
	flags.BoolVar(&f.KeepGoing, "keep-going", false, "leave out and list what is broken, in place of failing")
	flags.BoolVar(&f.sourceTLS, "source-tls", false, "use TLS for grpc:// sources")
	flags.StringVar(&f.sourceTokenFile, "source-token-file", "",
		"send the bearer token in this `file` to the grpc:// sources on the command line")
	return f
}

// defaultCacheDir is empty if the user has no cache.
func defaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "chandler")
}

func (f *sourceFlags) addMergeFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.BundleImage, "bundle-image", "",
		"give bundles from directories an image, by a Go `template` over .Package and .Version")
	flags.StringVar((*string)(&f.Metadata), "metadata", "",
		"describe a bundle that has an image in this `form`: csv, or object for OpenShift 4.16 and older "+
			"(by default, as its neighbours are)")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "let a later source replace a bundle with other content")
}

func (f *sourceFlags) addKeepFlag(command *cobra.Command) {
	command.Flags().Var((*selectors)(&f.Keep), "keep",
		"keep PACKAGE[/CHANNEL][@RANGE] and what it depends on; may be repeated")
	command.Flags().BoolVar(&f.HeadsOnly, "heads", false, "keep only each channel's last bundle, and its dependencies")
}

// selectors is a flag that may be repeated. It does not split at commas, which ranges may hold.
type selectors []catalog.Selector

func (s *selectors) String() string { return "" }
func (s *selectors) Type() string   { return "selector" }

func (s *selectors) Set(text string) error {
	selector, err := catalog.ParseSelector(text)
	if err != nil {
		return err
	}
	*s = append(*s, selector)
	return nil
}

// parseSelector reads an argument of the form PACKAGE[/CHANNEL][@RANGE].
func parseSelector(text string) (catalog.Selector, error) {
	selector, err := catalog.ParseSelector(text)
	if err != nil {
		return catalog.Selector{}, usageError{err}
	}
	return selector, nil
}

// options reads the files that the flags name, and returns the whole of the options.
func (f *sourceFlags) options(command *cobra.Command) (indexbuilder.Options, error) {
	registry, err := f.registry()
	if err != nil {
		return indexbuilder.Options{}, err
	}
	dial, err := f.dialOptions(registry.CA)
	if err != nil {
		return indexbuilder.Options{}, err
	}
	progress := &progressPrinter{out: command.ErrOrStderr()}

	options := f.Options
	options.Registry = registry
	options.Dial = dial
	options.Progress = progress.update
	return options, nil
}

// dialOptions say how to reach grpc:// sources. ca is nil, or the content of --ca-file.
func (f *sourceFlags) dialOptions(ca []byte) ([]client.Option, error) {
	token, err := readFlagFile("--source-token-file", f.sourceTokenFile)
	if err != nil {
		return nil, err
	}

	var options []client.Option
	if token != nil {
		options = append(options, client.WithToken(strings.TrimSpace(string(token))))
	}
	if f.sourceTLS {
		config, err := sourceTLSConfig(ca)
		if err != nil {
			return nil, err
		}
		options = append(options, client.WithTLS(config))
	}
	return options, nil
}

// sourceTLSConfig trusts the system's certificate authorities, and also those in ca.
func sourceTLSConfig(ca []byte) (*tls.Config, error) {
	if ca == nil {
		return &tls.Config{}, nil
	}

	roots, err := x509.SystemCertPool()
	if err != nil {
		// The file may be all that this server needs.
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("--ca-file holds no certificate in PEM")
	}
	return &tls.Config{RootCAs: roots}, nil
}

// load reads sources, and prints their findings.
func (f *sourceFlags) load(command *cobra.Command, sources ...string) (indexbuilder.Result, error) {
	options, err := f.options(command)
	if err != nil {
		return indexbuilder.Result{}, err
	}

	// A catalog is mostly bytes, which cost the collector little.
	setGCPercent(40)
	result, err := indexbuilder.Load(command.Context(), sources, options)
	return result, reportFindings(command, result.Findings, err)
}
