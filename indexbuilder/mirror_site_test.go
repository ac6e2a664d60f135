package indexbuilder_test

import (
	"archive/tar"
	"crypto"
	"crypto/elliptic"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
)

// A site is two registries, and the options to mirror from one to the other.
type site struct {
	*testing.T
	from, to *registrytest.Registry
	indexbuilder.MirrorOptions
}

func newSite(t *testing.T) *site {
	s := &site{T: t, from: startRegistry(t), to: startRegistry(t)}
	s.Options = plainHTTP
	s.ServerImage = pushServer(t, s.from)
	return s
}

func (s *site) pushImage(r *registrytest.Registry, name, content string) string {
	return r.Push(name, registrytest.Image(s, map[string][]byte{"content": []byte(content)}, nil))
}

// running returns a version of a package whose image is in the first registry.
func (s *site) running(packageName, version string) operator {
	image := s.pushImage(s.from, "team/"+packageName+":"+version, packageName+version)
	return operator{Package: packageName, Version: version, Image: image}
}

// publish pushes a catalog of bundle images, and returns it as a source.
func (s *site) publish(name string, operators ...operator) string {
	outputs := indexbuilder.Outputs{Image: s.from.Host + "/" + name, ServerImage: s.ServerImage}
	write(s.T, pushBundles(s.T, s.from, catalogtest.Tree(s, operators...)), outputs)
	return "docker://" + outputs.Image
}

func (s *site) target() string { return "docker://" + s.to.Host + "/site" }

func (s *site) mirror(from, to string) indexbuilder.Mirrored {
	s.Helper()
	mirrored, err := indexbuilder.Mirror(s.Context(), from, to, s.MirrorOptions)
	if err != nil {
		s.Fatal(err, mirrored.Findings)
	}
	return mirrored
}

func (s *site) expectRefusal(from, to string, wants ...string) {
	s.Helper()
	s.to.Requests("")
	_, err := indexbuilder.Mirror(s.Context(), from, to, s.MirrorOptions)
	expectText(s.T, err, wants...)
	if pushes := s.to.Requests("PUT"); len(pushes) > 0 {
		s.Errorf("it pushed: %v", pushes)
	}
}

func (s *site) tags(repository string) []string {
	tags, _ := crane.ListTags(s.to.Host+"/site/"+repository, s.to.Access()...)
	return tags
}

// versions lists the bundles of a catalog at the site.
func (s *site) versions(name string) string {
	var names []string
	for _, p := range load(s.T, plainHTTP, s.target()+"/"+name).Catalog.Packages {
		for _, b := range p.Bundles {
			names = append(names, b.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestImagesThatWouldGetOneNameAreRefused(t *testing.T) {
	s := newSite(t)
	other := startRegistry(t)
	source := s.publish("catalog:v1",
		operator{Package: "widget", Version: "1.0.0", Image: s.pushImage(s.from, "acme/util:1", "one")},
		operator{Package: "gadget", Version: "1.0.0", Image: s.pushImage(other, "acme/util:1", "another")})
	s.expectRefusal(source, s.target(), other.Host+"/acme/util:1", "would both be", "--by-registry")

	s.ByRegistry = true
	mirrors := s.mirror(source, s.target()).Mirrors()
	for _, r := range []*registrytest.Registry{s.from, other} {
		copies := s.to.Host + "/site/" + strings.ReplaceAll(r.Host, ":", "-")
		if manifestOf(r, r.Host+"/acme/util:1") != manifestOf(s.to, copies+"/acme/util:1") {
			t.Errorf("the copy from %s differs", r.Host)
		}
		expectText(t, mirrors, r.Host+"="+copies)
	}
}

func TestEveryManifestGetsATag(t *testing.T) {
	s := newSite(t)
	index := must.Get(random.Index(10, 1, 2))
	must.Do(remote.WriteIndex(must.Get(name.ParseReference(s.from.Host+"/multi:v1")), index))
	digest := must.Get(crane.Digest(s.pushImage(s.from, "single:v1", "one"), s.from.Access()...))

	s.mirror(s.publish("catalog:v1",
		operator{Package: "by-digest", Version: "1.0.0", Image: s.from.Host + "/single@" + digest},
		operator{Package: "by-both", Version: "1.0.0", Image: s.from.Host + "/single:moved@" + digest},
		operator{Package: "multi", Version: "1.0.0", Image: s.from.Host + "/multi:v1"}), s.target())

	if tags := s.tags("single"); !slices.Equal(tags, []string{"digest-" + strings.Replace(digest, ":", "-", 1)}) {
		t.Errorf("the image has the tags %v", tags)
	}
	for _, child := range must.Get(index.IndexManifest()).Manifests {
		expectText(t, s.tags("multi"), child.Digest.Hex)
	}
}

func TestDeadImagesAreAllNamedWithTheirBundles(t *testing.T) {
	s := newSite(t)
	source := s.publish("catalog:v1", s.running("widget", "1.0.0"), s.running("lost", "1.0.0"),
		operator{Package: "gadget", Version: "1.0.0", Image: s.from.Host + "/gone:v1"})
	must.Do(crane.Delete(s.from.Host+"/lost:1.0.0", s.from.Access()...))
	wants := []string{"/gone:v1", "needed by gadget.v1.0.0", "/lost:1.0.0", "needed by lost.v1.0.0"}
	s.expectRefusal(source, s.target(), append(wants, "--keep-going")...)

	s.KeepGoing = true
	mirrored := s.mirror(source, s.target())
	expectText(t, mirrored.Findings, wants...)
	expectText(t, s.versions("catalog:v1"), "widget.v1.0.0")
	expectText(t, s.tags("team/widget"), "1.0.0")
}

func TestTheSettingsOfTwoCatalogsStandSideBySide(t *testing.T) {
	s := newSite(t)
	dir := t.TempDir()
	first := s.mirror(s.publish("ours/catalog:v1", s.running("widget", "1.0.0")), s.target())
	must.Do(first.WriteSettings(dir, true))
	edited := strings.Replace(readTree(dir)["catalogsource.yaml"], "15m", "1h # ours", 1)
	files{"catalogsource.yaml": edited}.Write(t, dir)

	second := s.mirror(s.publish("theirs/catalog:v1", s.running("gadget", "1.0.0")), s.target())
	for _, mirrored := range []indexbuilder.Mirrored{second, first, second} {
		must.Do(mirrored.WriteSettings(dir, true))
	}

	written := readTree(dir)
	expectText(t, written["catalogsource.yaml"], edited)
	expectText(t, written["openshift-catalogsource.yaml"], "namespace: openshift-marketplace")
	for file, want := range map[string]int{"catalogsource.yaml": 2, "openshift-mirrors.yaml": 4} {
		documents := must.Get(yamldoc.Parse(file, []byte(written[file])))
		distinct := map[string]bool{}
		for _, d := range documents {
			distinct[d.Text("kind")+d.Text("metadata", "name")] = true
		}
		if len(documents) != want || len(distinct) != want {
			t.Errorf("%s has:\n%s", file, written[file])
		}
	}
}

func TestEveryFormOfACatalogsNameWorksWithEveryFlag(t *testing.T) {
	s := newSite(t)
	tagged := s.publish("catalog:latest", s.running("widget", "1.0.0"), s.running("gadget", "1.0.0"))
	digest := "@" + must.Get(crane.Digest(s.from.Host+"/catalog:latest", s.from.Access()...))
	bare := strings.TrimSuffix(tagged, ":latest")

	for _, source := range []string{tagged, bare, tagged + digest, bare + digest} {
		for _, keep := range [][]catalog.Selector{nil, {{Package: "widget"}}} {
			archive := t.TempDir() + "/site.tar"
			s.Keep = keep
			direct := s.mirror(source, s.target())
			s.mirror(source, archive)
			s.Keep = nil

			for _, mirrored := range []indexbuilder.Mirrored{direct, s.mirror(archive, "docker://"+s.to.Host+"/far/")} {
				settings := must.Get(yamldoc.Parse("settings", []byte(mirrored.Settings(true)["catalogsource.yaml"])))
				copied := load(t, plainHTTP, "docker://"+settings[0].Text("spec", "image")).Catalog
				if len(copied.Packages) != 2-len(keep) {
					t.Errorf("%s with %v has the packages %v", source, keep, copied.PackageNames())
				}
			}
		}
	}
	s.expectRefusal(strings.TrimPrefix(tagged, "docker://"), "x.tar", "write "+tagged)
}

func TestAMirrorSaysWhatItReallyDid(t *testing.T) {
	s := newSite(t)
	source := s.publish("catalog:v1", s.running("widget", "1.0.0"), s.running("gadget", "1.0.0"))

	s.DryRun = true
	foreseen := s.mirror(source, s.target())
	if writes := s.to.Requests("P"); len(writes) > 0 {
		t.Errorf("the dry run sent %v", writes)
	}
	s.DryRun = false
	first := s.mirror(source, s.target())
	if len(first.Sent) != 5 || bytesOf(first) != bytesOf(foreseen) {
		t.Errorf("it foresaw %v, and sent %v", foreseen.Sent, first.Sent)
	}
	if again := s.mirror(source, s.target()); len(again.Sent) > 0 || len(again.Images) != 5 {
		t.Errorf("with nothing new, it sent %v of %v", again.Sent, again.Images)
	}

	s.Keep = []catalog.Selector{{Package: "widget"}}
	narrower := s.mirror(source, s.target())
	expectText(t, narrower.Findings, "no longer has: package gadget", "upgrade from: gadget.v1.0.0")
	if len(narrower.Sent) != 1 {
		t.Errorf("it sent %v", narrower.Sent)
	}
}

func bytesOf(mirrored indexbuilder.Mirrored) (bytes int64) {
	for _, image := range mirrored.Sent {
		bytes += image.Bytes
	}
	return bytes
}

// entriesOf returns the files of a tar file.
func entriesOf(path string) files {
	file := must.Get(os.Open(path))
	defer file.Close()
	entries := files{}
	for archive := tar.NewReader(file); ; {
		header, err := archive.Next()
		if err != nil {
			return entries
		}
		entries[header.Name] = string(must.Get(io.ReadAll(archive)))
	}
}

func TestAnArchiveOfWhatIsNew(t *testing.T) {
	s := newSite(t)
	key := registrytest.NewKey(elliptic.P256(), crypto.SHA256)
	dir := t.TempDir()
	var operators []operator
	var archives []string
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		operators = append(operators, s.running("widget", version))
		source := s.publish("catalog:v1", operators...)
		s.from.Sign(s.from.Host+"/catalog@"+must.Get(crane.Digest(s.from.Host+"/catalog:v1", s.from.Access()...)), key)
		archives = append(archives, dir+"/"+version+".tar")
		s.mirror(source, dir+"/"+version+".tar")
		s.Since = dir + "/" + version + ".tar"
	}
	s.expectRefusal(s.publish("other:v1", operators...), s.Since, "would be lost")
	s.Since = ""

	seen := map[string]bool{}
	for _, archive := range archives {
		for name := range entriesOf(archive) {
			if seen[name] && strings.HasPrefix(name, "blobs/") {
				t.Errorf("%s has %s again", archive, name)
			}
			seen[name] = true
		}
	}
	listed := must.Get(indexbuilder.ListArchive(t.Context(), archives[2]))
	if listed.Since != "2.0.0.tar" || len(listed.Sent) != 3 || len(listed.Images) != 7 {
		t.Errorf("the last archive lists %+v", listed)
	}
	if mirrors := listed.Mirrors(); mirrors != nil {
		t.Errorf("an archive has the mirrors %q", mirrors)
	}

	s.Registry.PublicKey = key.Public
	s.expectRefusal(archives[1], s.target(), "new since 1.0.0.tar", "nothing was pushed")
	s.mirror(archives[0], s.target())
	s.expectRefusal(archives[2], s.target(), "new since 2.0.0.tar")
	s.mirror(archives[1], s.target())
	s.mirror(archives[2], s.target())
	expectText(t, s.versions("catalog:v1"), "widget.v1.0.0 widget.v2.0.0 widget.v3.0.0")
}

func TestAnArchiveReplacesNoOtherFile(t *testing.T) {
	s := newSite(t)
	others := files{"photos.tar": "not ours", "site.tar.partial/notes": "nor this"}
	dir := others.Write(t, t.TempDir())
	source := s.publish("catalog:v1", s.running("widget", "1.0.0"))

	s.expectRefusal(source, dir+"/photos.tar", "is no archive from chandler mirror")
	s.mirror(source, dir+"/site.tar")
	s.mirror(source, dir+"/site.tar")
	expectFiles(t, dir, others)
	if names := slices.Sorted(maps.Keys(readTree(dir))); len(names) != 3 {
		t.Errorf("the directory has %v", names)
	}
}

func TestFlattenedPathsAreFoundThroughTheirMirrors(t *testing.T) {
	s := newSite(t)
	s.MaxNestedPaths = 2
	source := s.publish("our/own/catalog:v1", s.running("widget", "1.0.0"))
	mirrored := s.mirror(source, s.target())
	expectText(t, s.tags("team-widget"), "1.0.0")

	s.from.Close()
	options := plainHTTP
	options.Mirrors = mirrored.Mirrors()
	c := load(t, options, source).Catalog
	images, _, err := indexbuilder.Images(t.Context(), c, "", options)
	expectText(t, fmt.Sprint(images, err), s.from.Host+"/team/widget:1.0.0", "<nil>")
}

func TestMirrorsOfRegistriesConfAreFollowed(t *testing.T) {
	s := newSite(t)
	source := s.publish("catalog:v1", s.running("widget", "1.0.0"))
	s.mirror(source, s.target())
	s.from.Close()

	const format = `[[registry]]
location = %q
[[registry.mirror]]
location = "%[2]s/empty"
insecure = true
[[registry.mirror]]
location = "%[2]s/site"
insecure = true
`
	dir := files{"registries.conf": fmt.Sprintf(format, s.from.Host, s.to.Host)}.Write(t, t.TempDir())
	t.Setenv("CONTAINERS_REGISTRIES_CONF", dir+"/registries.conf")
	c := load(t, indexbuilder.Options{}, source).Catalog
	expectText(t, c.Package("widget").Head().Image, s.from.Host+"/widget:1.0.0")
}

const imageSetFormat = `kind: ImageSetConfiguration
apiVersion: mirror.openshift.io/v2alpha1
archiveSize: 4
mirror:
  platform:
    channels: [{name: stable-4.16}]
  operators:
    - catalog: %[1]s/catalog:v1
      targetCatalog: heads
    - catalog: %[1]s/catalog:v1
      targetTag: ranged
      packages:
        - name: widget
          defaultChannel: 4.10
          channels:
            - {name: 4.10, minVersion: 2.0.0}
        - name: gadget
  additionalImages:
    - name: %[1]s/tools:v1
  blockedImages:
    - name: team/gadget
`

func TestAnImageSetConfiguration(t *testing.T) {
	s := newSite(t)
	operators := []operator{s.running("base", "1.0.0"), s.running("base", "2.0.0")}
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		o := s.running("widget", version)
		o.Channels = "stable,4.10"
		operators = append(operators, o)
	}
	const needsBase = `dependencies: [{type: olm.package, value: {packageName: base, version: "<2.0.0"}}]`
	s.publish("catalog:v1", append(operators, s.running("gadget", "1.0.0").With("metadata/needs.yaml", needsBase))...)
	s.pushImage(s.from, "tools:v1", "tools")
	config := fmt.Sprintf(imageSetFormat, s.from.Host)
	run := func(text string) (indexbuilder.Mirrored, error) {
		dir := files{"set.yaml": text}.Write(t, t.TempDir())
		return indexbuilder.MirrorImageSet(t.Context(), dir+"/set.yaml", s.target(), s.MirrorOptions)
	}

	mirrored, err := run(config)
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, mirrored.Findings,
		"set.yaml:3: warning: archiveSize is not supported", "platform is not supported", "among the blockedImages")
	for name, want := range map[string]string{
		"heads:v1":       "base.v1.0.0 base.v2.0.0 gadget.v1.0.0 widget.v3.0.0",
		"catalog:ranged": "base.v1.0.0 gadget.v1.0.0 widget.v2.0.0 widget.v3.0.0",
	} {
		if got := s.versions(name); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
	tags := fmt.Sprint(s.tags("tools"), s.tags("team/gadget"), s.tags("team/widget"))
	if tags != "[v1] [] [2.0.0 3.0.0]" {
		t.Errorf("the site has the tags %s", tags)
	}

	_, err = run(strings.Replace(config, "minVersion", "minversions", 1))
	expectText(t, err, "set.yaml:16", `did you mean "minVersion"`)
	_, err = run(strings.Replace(config, "v2alpha1", "v1alpha2", 1))
	expectText(t, err, "set.yaml:2", "v2alpha1")
}

func TestALaterRunLosesNothingOfAnEarlier(t *testing.T) {
	s := newSite(t)
	settings := t.TempDir()
	mirror := func(image string) indexbuilder.Mirrored {
		return must.Get(s.mirrorImages("{name: %q}", image))
	}
	first := s.pushImage(s.from, "acme/util:1", "one")
	must.Do(mirror(first).WriteSettings(settings, true))

	namesake := s.pushImage(startRegistry(t), "acme/util:1", "another")
	expectText(t, mirror(namesake).Findings, "takes this tag from another image")
	expectText(t, s.tags("acme/util"), "digest-"+strings.Replace(must.Get(crane.Digest(first)), ":", "-", 1))

	s.ByRegistry = true
	expectText(t, mirror(first).WriteSettings(settings, true), "the settings of another mirror are there")
}

// mirrorImages mirrors an ImageSetConfiguration that has only some additionalImages.
func (s *site) mirrorImages(list string, args ...any) (indexbuilder.Mirrored, error) {
	const format = "{apiVersion: mirror.openshift.io/v2alpha1, kind: ImageSetConfiguration, " +
		"mirror: {additionalImages: [%s]}}"
	dir := files{"set.yaml": fmt.Sprintf(format, fmt.Sprintf(list, args...))}.Write(s, s.TempDir())
	return indexbuilder.MirrorImageSet(s.Context(), dir+"/set.yaml", s.target(), s.MirrorOptions)
}

func TestAnImageGetsEveryNameThatItIsWantedUnder(t *testing.T) {
	s := newSite(t)
	first := s.pushImage(s.from, "first:1", "one")
	must.Get(s.mirrorImages("{name: %q}, {name: %[1]q, targetRepo: renamed}", first))
	expectText(t, fmt.Sprint(s.tags("first"), s.tags("renamed")), "[1] [1]")

	second := s.pushImage(s.from, "second:1", "another")
	_, err := s.mirrorImages("{name: %q}, {name: %q, targetRepo: first}", first, second)
	expectText(t, err, "two images would be named", "targetRepo")
}

func TestAReplacedCatalogKeepsATag(t *testing.T) {
	s := newSite(t)
	source := s.publish("catalog:v1", s.running("widget", "1.0.0"))
	former := must.Get(crane.Digest(s.from.Host + "/catalog:v1"))
	s.mirror(source, s.target())

	s.mirror(s.publish("catalog:v1", s.running("widget", "2.0.0")), s.target())
	expectText(t, s.tags("catalog"), "digest-"+strings.Replace(former, ":", "-", 1))
}

func TestThePlatformsOfAnIndexKeepTheirSignatures(t *testing.T) {
	s := newSite(t)
	index := must.Get(random.Index(10, 1, 2))
	must.Do(remote.WriteIndex(must.Get(name.ParseReference(s.from.Host+"/multi:v1")), index))
	platform := must.Get(index.IndexManifest()).Manifests[1].Digest
	s.from.Sign(s.from.Host+"/multi@"+platform.String(), registrytest.NewKey(elliptic.P256(), crypto.SHA256))

	must.Get(s.mirrorImages("{name: %q}", s.from.Host+"/multi:v1"))
	expectText(t, s.tags("multi"), platform.Hex+".sig")
}

func TestASiteKeepsItsOwnSignatures(t *testing.T) {
	s := newSite(t)
	image := s.pushImage(s.from, "tool:1", "one")
	digest := must.Get(crane.Digest(image))
	tag := "tool:" + strings.Replace(digest, ":", "-", 1) + ".sig"
	newSignature := func() v1.Image { return registrytest.NewKey(elliptic.P256(), crypto.SHA256).Signature(digest) }
	signAgain := func(signatures v1.Image) v1.Image {
		added := newSignature()
		return must.Get(mutate.Append(signatures, mutate.Addendum{
			Layer:       must.Get(added.Layers())[0],
			Annotations: must.Get(added.Manifest()).Layers[0].Annotations,
		}))
	}
	expectAtSite := func(want v1.Image, warnings int) {
		t.Helper()
		mirrored := must.Get(s.mirrorImages("{name: %q}", image))
		expectText(t, must.Get(crane.Digest(s.to.Host+"/site/"+tag)), must.Get(want.Digest()).String())
		if len(mirrored.Findings) != warnings {
			t.Errorf("got %v, want %d warnings", mirrored.Findings, warnings)
		}
	}

	vendors := newSignature()
	s.from.Push(tag, vendors)
	expectAtSite(vendors, 0)

	vendors = signAgain(vendors)
	s.from.Push(tag, vendors)
	expectAtSite(vendors, 0)

	countersigned := signAgain(vendors)
	s.to.Push("site/"+tag, countersigned)
	expectAtSite(countersigned, 0)

	// An archive of what is new has left out the signatures, which the site no longer has as they were.
	dir := t.TempDir()
	source := s.publish("catalog:v1", operator{Package: "tool", Version: "1.0.0", Image: image})
	s.mirror(source, dir+"/first.tar")
	s.mirror(dir+"/first.tar", s.target())
	s.Since = dir + "/first.tar"
	s.mirror(source, dir+"/second.tar")
	s.Since = ""
	s.mirror(dir+"/second.tar", s.target())
	expectAtSite(countersigned, 0)

	s.from.Push(tag, signAgain(vendors))
	expectAtSite(countersigned, 1)
}
