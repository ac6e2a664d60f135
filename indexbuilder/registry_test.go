package indexbuilder_test

import (
	"archive/tar"
	"bytes"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

func TestRegistryFaults(t *testing.T) {
	status := func(code int) registrytest.Fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
	}
	faults := map[string]registrytest.Fault{
		"limits the rate": status(http.StatusTooManyRequests),
		"500":             status(http.StatusInternalServerError),
		"unexpected EOF":  registrytest.HalfAReply,
	}

	for want, fault := range faults {
		for _, part := range []string{"config", "layer"} {
			t.Run(want+" "+part, func(t *testing.T) {
				t.Parallel()
				checkRegistryFault(t, fault, part, want)
			})
		}
	}
}

// checkRegistryFault pulls a bundle whose config or layer has a fault: first every time, and then only once.
func checkRegistryFault(t *testing.T, fault registrytest.Fault, part, want string) {
	r := startRegistry(t)
	built := pushBundles(t, r, catalogtest.Tree(t, widget("1.0.0")))
	image := built.Catalog.Package("widget").Head().Image
	manifest := must.Get(v1.ParseManifest(strings.NewReader(manifestOf(r, image))))
	layer := manifest.Layers[0].Digest.Hex
	faultyBlob := layer
	if part == "config" {
		faultyBlob = manifest.Config.Digest.Hex
	}

	var faultsLeft atomic.Int64
	r.Break(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.HasSuffix(request.URL.Path, faultyBlob) && faultsLeft.Add(-1) >= 0 {
			fault(w, request, registry)
			return
		}
		registry.ServeHTTP(w, request)
	})
	options := plainHTTP
	options.CacheDir = t.TempDir()

	faultsLeft.Store(1000)
	_, err := indexbuilder.Load(t.Context(), []string{"docker://" + image}, options)
	expectText(t, err, image, want)

	faultsLeft.Store(1)
	load(t, options, "docker://"+image)

	r.Requests("") // Forget the requests so far.
	load(t, options, "docker://"+image)
	if len(r.Requests(layer)) > 0 {
		t.Error("a cached layer was pulled again")
	}
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	image := pushServer(t, startRegistry(t))
	_, err := indexbuilder.Load(t.Context(), []string{"docker://" + image}, indexbuilder.Options{})
	expectText(t, err, "--use-http")
}

func TestAnUnknownCertificateMustBeAskedFor(t *testing.T) {
	identity := servertest.NewIdentity(t, "127.0.0.1")
	r := registrytest.Start(t, registrytest.Options{Identity: &identity})
	options := indexbuilder.Options{
		Registry:    indexbuilder.Registry{SkipTLSVerify: true},
		BundleImage: r.Host + "/widget:{{.Version}}",
		PushBundles: true,
	}
	load(t, options, catalogtest.Tree(t, widget("1.0.0")))

	_, err := indexbuilder.Load(t.Context(), []string{"docker://" + r.Host + "/widget:1.0.0"}, indexbuilder.Options{})
	expectText(t, err, "--ca-file")
}

func TestImagesStayInsideTheirRootAndLimit(t *testing.T) {
	r := startRegistry(t)
	outside := files{"secret.yaml": service}.Write(t, t.TempDir())
	cases := []struct {
		header tar.Header
		want   string
	}{
		{tar.Header{Typeflag: tar.TypeSymlink, Linkname: outside + "/secret.yaml"}, "not one of the files beside it"},
		{tar.Header{Typeflag: tar.TypeReg, Size: 1 << 30}, "more than 256 MiB"},
	}

	for _, c := range cases {
		c.header.Name = "manifests/x.yaml"
		var archive bytes.Buffer
		must.Do(tar.NewWriter(&archive).WriteHeader(&c.header))
		layer := static.NewLayer(archive.Bytes(), types.DockerUncompressedLayer)
		image := r.Push("odd:v1", must.Get(mutate.AppendLayers(empty.Image, layer)))

		_, err := indexbuilder.Load(t.Context(), []string{"docker://" + image}, plainHTTP)
		expectText(t, err, c.want)
	}
}

func TestPinDigests(t *testing.T) {
	// The distribution spec lets a registry leave this header out.
	withoutDigests := func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		reply := httptest.NewRecorder()
		registry.ServeHTTP(reply, request)
		maps.Copy(w.Header(), reply.Header())
		w.Header().Del("Docker-Content-Digest")
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}
	options := plainHTTP
	options.PinDigests = true

	for _, quirk := range []registrytest.Fault{nil, withoutDigests} {
		r := startRegistry(t)
		o := widget("1.0.0")
		o.Image = pushServer(t, r)
		want := r.Host + "/server@" + must.Get(crane.Digest(o.Image))
		r.Break(quirk)

		pinned := load(t, options, catalogtest.Tree(t, o)).Catalog
		images, _, err := indexbuilder.Images(t.Context(), pinned, "", options)
		if err != nil || !slices.Equal(images, []string{want}) {
			t.Errorf("got %v, %v, want %s", images, err, want)
		}
	}
}

func TestOnlyWhatIsKeptIsPushedPinnedAndServed(t *testing.T) {
	r := startRegistry(t)
	tree := catalogtest.Tree(t,
		operator{Package: "widget", Version: "1.0.0", Image: pushServer(t, r)},
		operator{Package: "gadget", Version: "1.0.0", Image: r.Host + "/gadget:gone"},
	)
	options := plainHTTP
	options.Keep = []catalog.Selector{{Package: "widget"}}
	options.BundleImage = r.Host + "/{{.Package}}:{{.Version}}"
	options.PushBundles = true
	options.PinDigests = true

	head := load(t, options, tree).Catalog.Package("widget").Head()
	expectText(t, head.Image, "/widget@sha256:")
	if requests := r.Requests("gadget"); len(requests) > 0 {
		t.Errorf("the registry heard of what was left out: %v", requests)
	}

	path := t.TempDir() + "/catalog.db"
	write(t, load(t, plainHTTP, tree), indexbuilder.Outputs{DB: path})
	narrow := indexbuilder.Options{Keep: options.Keep}
	db, _, err := indexbuilder.Open(t.Context(), []string{path}, nil, narrow)
	must.Do(err)
	defer db.Close()
	if db.Digest() != load(t, narrow, tree).Catalog.Digest() {
		t.Error("a compiled catalog was opened whole")
	}
}

func TestImagesFindsWhatOpmMisses(t *testing.T) {
	o := widget("1.0.0")
	o.Image = "busybox"
	bundle := o.Bundle()
	const container = "name: manager, args: [--reloader=registry.example/reloader:v2], " +
		"env: [{name: RELATED_IMAGE_AGENT, value: registry.example/agent:v3}],"
	bundle[csvFile] = strings.Replace(bundle[csvFile], "name: manager,", container, 1)
	c := load(t, plainHTTP, bundle.Write(t, t.TempDir()), examples+"/bin-packing-scheduler").Catalog

	images, findings, err := indexbuilder.Images(t.Context(), c, "v1.31.2-eks-7f9249a", plainHTTP)
	must.Do(err)
	expectText(t, images,
		"[docker.io/library/busybox:latest registry.example/agent:v3 registry.k8s.io/kube-scheduler:v1.31.2]")
	expectText(t, findings,
		"registry.example/reloader:v2 looks like an image, in an argument of container manager in Deployment widget")
}
