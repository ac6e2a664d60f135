package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/host"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
)

type serveFlags struct {
	*sourceFlags
	*logFlags
	config host.Config

	grpcAddress, httpAddress, pprofAddress string
	port                                   uint16
	terminationLog                         string
	watch, cacheOnly                       bool
}

func serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve SOURCE...",
		Short: "Serve a catalog to OLM, to programs and to browsers",
		Long:  "Serve a catalog over gRPC and, with --http, as REST and web pages. SIGHUP reloads it.\n\n" + sourceHelp,
		Example: `  chandler serve catalog.db --http 127.0.0.1:8080
  chandler serve bundles/ --watch`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := addServeFlags(command)

	command.RunE = func(command *cobra.Command, sources []string) error {
		if err := flags.check(sources); err != nil {
			return err
		}
		if err := flags.serve(command, sources); err != nil {
			flags.writeTerminationLog(command, err)
			return err
		}
		return nil
	}
	return command
}

func addServeFlags(command *cobra.Command) *serveFlags {
	f := &serveFlags{sourceFlags: addSourceFlags(command), logFlags: addLogFlags(command)}
	flags := command.Flags()

	defaultAddress := cmp.Or(os.Getenv(catalogimage.ListenVariable), "127.0.0.1:50051")
	flags.StringVar(&f.grpcAddress, "listen", defaultAddress, "serve gRPC on this `address`")
	flags.StringVar(&f.httpAddress, "http", "", "serve REST, the pages and metrics on this `address`")
	flags.BoolVar(&f.watch, "watch", false, "reload when a source changes")
	flags.StringSliceVar(&f.config.CORSOrigins, "cors-origin", nil,
		"let pages from these origins, or *, call the HTTP API")
	flags.DurationVar(&f.config.StallTimeout, "stall-timeout", time.Minute,
		"drop a client that leaves a reply unread for this long")

	credentials := &f.config.Credentials
	flags.StringVar(&credentials.CertFile, "tls-cert", "", "use TLS, with the certificate in this `file`")
	flags.StringVar(&credentials.KeyFile, "tls-key", "", "the `file` with the certificate's key")
	flags.StringVar(&credentials.ClientCAFile, "tls-client-ca", "",
		"require client certificates from the authorities in this `file`")
	flags.StringVar(&credentials.TokenFile, "token-file", "",
		"require the bearer token in this `file`, except of health checks")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")

	// The flags of opm serve.
	flags.Uint16VarP(&f.port, "port", "p", 0, "serve gRPC on this port, in place of the one in --listen")
	flags.BoolVar(&f.cacheOnly, "cache-only", false, "compile a directory's index into --cache-dir, and exit")
	flags.StringVarP(&f.terminationLog, "termination-log", "t", "/dev/termination-log",
		"write a fatal error to this `file` too, if it exists")
	flags.StringVar(&f.pprofAddress, "pprof-addr", "", "serve Go's profiles on this `address`")
	for _, ignored := range []string{"cache-enforce-integrity", "pprof-capture-profiles"} {
		flags.Bool(ignored, false, "")
		flags.Lookup(ignored).Hidden = true
	}
	return f
}

func (f *serveFlags) check(sources []string) error {
	switch {
	case f.config.Credentials.ClientCAFile != "" && f.config.Credentials.CertFile == "":
		return usagef("--tls-client-ca needs --tls-cert and --tls-key")
	case f.cacheOnly && (len(sources) > 1 || f.CacheDir == ""):
		return usagef("--cache-only needs one directory, and --cache-dir")
	case f.config.StallTimeout <= 0:
		return usagef("--stall-timeout must be more than zero")
	default:
		return nil
	}
}

// writeTerminationLog leaves the error where the kubelet shows it. The error is printed too, so this may fail.
func (f *serveFlags) writeTerminationLog(command *cobra.Command, fault error) {
	mode := os.O_WRONLY | os.O_TRUNC
	if command.Flags().Changed("termination-log") {
		mode |= os.O_CREATE
	}
	file, err := os.OpenFile(f.terminationLog, mode, 0o666)
	if err != nil {
		return
	}
	defer file.Close()
	fmt.Fprintln(file, withoutLogins(fault.Error()))
}

func (f *serveFlags) serve(command *cobra.Command, sources []string) error {
	ctx := command.Context()
	options, err := f.options(command)
	if err != nil {
		return err
	}
	if f.cacheOnly {
		findings, err := indexbuilder.Precompile(ctx, sources[0], f.CacheDir, options)
		return reportFindings(command, findings, err)
	}

	// These start before the first read, so that no signal or change is missed.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	var watcher *host.Watcher
	if f.watch {
		watcher = host.NewWatcher(sources)
	}

	f.config.Log = f.logger(command)
	f.config.Open = func(ctx context.Context) (*sqlite.DB, error) { return f.open(ctx, sources, options) }
	db, err := f.config.Open(ctx)
	if err != nil {
		return err
	}
	if err := f.listen(command); err != nil {
		db.Close()
		return err
	}
	if f.pprofAddress != "" {
		go f.serveProfiles()
	}
	running, wait, err := host.Start(ctx, db, f.config)
	if err != nil {
		return err
	}
	f.announce(db)

	reload := func() {
		// A failed reload has been logged, and the last good catalog stays.
		_ = running.Reload(ctx)
		debug.FreeOSMemory()
	}
	if watcher != nil {
		go watcher.Run(ctx, reload)
	}
	go func() {
		// Compiling a source leaves garbage that an idle server would never collect.
		debug.FreeOSMemory()
		for range hangups {
			reload()
		}
	}()
	return wait()
}

// open reads the sources, and logs those of their findings that its error does not hold.
func (f *serveFlags) open(ctx context.Context, sources []string, options indexbuilder.Options) (*sqlite.DB, error) {
	indexDirs := []string{os.Getenv(catalogimage.IndexDirVariable), f.CacheDir}
	db, findings, err := indexbuilder.Open(ctx, sources, indexDirs, options)
	for _, finding := range findings {
		if finding.Severity == catalog.Warning || err == nil {
			place := withoutLogins(finding.Position.String())
			f.config.Log.Warn(withoutLogins(finding.Fault), "at", place, "fix", finding.Fix)
		}
	}
	return db, err
}

// listen opens the listeners of the host's configuration.
func (f *serveFlags) listen(command *cobra.Command) error {
	grpcAddress := f.grpcAddress
	if command.Flags().Changed("port") {
		grpcAddress = withPort(grpcAddress, f.port)
	}

	var err error
	f.config.GRPC, err = net.Listen("tcp", grpcAddress)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if f.httpAddress == "" {
		return nil
	}
	f.config.HTTP, err = net.Listen("tcp", f.httpAddress)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	return nil
}

// withPort gives an address a port, in place of any that it has.
func withPort(address string, port uint16) string {
	hostName, _, err := net.SplitHostPort(address)
	if err != nil {
		// It is only a host. If it is not even that, listening fails.
		hostName = strings.Trim(address, "[]")
	}
	return net.JoinHostPort(hostName, strconv.Itoa(int(port)))
}

func (f *serveFlags) serveProfiles() {
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles := &http.Server{
		Addr:              f.pprofAddress,
		Handler:           routes,
		ReadHeaderTimeout: 10 * time.Second,
	}
	err := profiles.ListenAndServe()
	f.config.Log.Warn("not serving profiles", "error", err)
}

func (f *serveFlags) announce(db *sqlite.DB) {
	log := f.config.Log.With("grpc", f.config.GRPC.Addr().String())
	if f.config.HTTP != nil {
		scheme := "http://"
		if f.config.Credentials.CertFile != "" {
			scheme = "https://"
		}
		log = log.With("pages", scheme+f.config.HTTP.Addr().String())
	}
	log.Info("serving", "digest", db.Digest())
}
