package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// answers are the lists of the answer table, before they are compressed.
type answers map[answerKey][]byte

type answerKey struct {
	question Question
	subject  string
}

// extend appends one encoded list to another.
func (a answers) extend(key answerKey, list []byte) { a[key] = append(a[key], list...) }

// add appends one encoded message to a list.
func (a answers) add(key answerKey, message []byte) { a[key] = protowire.AppendBytes(a[key], message) }

// addEntry adds an entry to the lists in which opm would give it. Among the providers
// of an API, opm repeats an entry for each bundle that it skips. Among the heads,
// it does so only for skipped bundles that are in the channel.
func (a answers) addEntry(e channelEntry, provided []*api.GroupVersionKind) error {
	own, err := e.encode(e.Replaces)
	if err != nil {
		return err
	}
	a.extend(answerKey{Replacing, e.Replaces}, own)

	asProvider := slices.Clone(own)
	asHead := slices.Clone(own)
	for _, skip := range e.Skips {
		if skip == e.Replaces {
			continue
		}
		a.extend(answerKey{Replacing, skip}, own)

		repeat, err := e.encode(skip)
		if err != nil {
			return err
		}
		asProvider = append(asProvider, repeat...)
		if _, inChannel := e.channel.Entry(skip); e.isHead && inChannel {
			asHead = append(asHead, repeat...)
		}
	}

	seen := map[string]bool{}
	for _, gvk := range provided {
		subject := APISubject(gvk.GetGroup(), gvk.GetVersion(), gvk.GetKind())
		if seen[subject] {
			continue
		}
		seen[subject] = true

		a.extend(answerKey{Providing, subject}, asProvider)
		if e.isHead {
			a.extend(answerKey{HeadsProvide, subject}, asHead)
		}
	}
	return nil
}

// encode returns a list of one api.ChannelEntry, which says that e replaces a bundle.
func (e channelEntry) encode(replaces string) ([]byte, error) {
	message, err := appendMessage(nil, &api.ChannelEntry{
		PackageName: e.packageName,
		ChannelName: e.channel.Name,
		BundleName:  e.Name,
		Replaces:    replaces,
	})
	if err != nil {
		return nil, err
	}
	return protowire.AppendBytes(nil, message), nil
}

// A listedBundle is one message of ListBundles.
type listedBundle struct {
	channel, packageName, name string
	record                     []byte
}

// newListedBundle overwrites the channel and the edges of reply, which saves a copy for each entry.
func newListedBundle(e channelEntry, reply *api.Bundle) (listedBundle, error) {
	reply.ChannelName = e.channel.Name
	reply.Replaces = e.Replaces
	reply.Skips = e.Skips
	reply.SkipRange = e.SkipRange

	inline := reply.GetBundlePath() == ""
	record, err := appendMessage(encodeFlag(inline), reply)
	if err != nil {
		return listedBundle{}, err
	}
	return listedBundle{
		channel:     e.channel.Name,
		packageName: e.packageName,
		name:        e.Name,
		record:      record,
	}, nil
}

// addListing adds the messages of ListBundles, in opm's order and in numbered blocks.
func (a answers) addListing(listed []listedBundle) {
	slices.SortFunc(listed, func(a, b listedBundle) int {
		return cmp.Or(
			cmp.Compare(a.channel, b.channel),
			cmp.Compare(a.packageName, b.packageName),
			cmp.Compare(a.name, b.name),
		)
	})

	number := 0
	for _, bundle := range listed {
		key := answerKey{listing, strconv.Itoa(number)}
		a.add(key, bundle.record)
		if len(a[key]) >= listBlockSize {
			number++
		}
	}
}

func (a answers) addBlobs(c *catalog.Catalog) error {
	for _, b := range c.Blobs {
		record, err := appendMessage(nil, wire.BlobRecord(b))
		if err != nil {
			return err
		}
		key := answerKey{blobs, b.Package}
		if c.Package(b.Package) == nil {
			key.subject = ""
		}
		a.add(key, record)
	}
	return nil
}

func (a answers) addKinds(p *catalog.Package) error {
	key := answerKey{kinds, p.Name}
	// Even an empty list is stored, to tell it from a file that has none.
	a[key] = nil
	for _, kind := range describe.KindRecords(p) {
		record, err := appendMessage(nil, kind)
		if err != nil {
			return err
		}
		a.add(key, record)
	}
	return nil
}

// answerRows joins the packages' lists, and returns the sorted rows of the answer table.
func answerRows(ctx context.Context, c *catalog.Catalog, packages []*compiledPackage) ([]row, error) {
	all := answers{}
	var listed []listedBundle
	for _, p := range packages {
		for key, list := range p.answers {
			all.extend(key, list)
		}
		listed = append(listed, p.listed...)
	}
	all.addListing(listed)
	if err := all.addBlobs(c); err != nil {
		return nil, err
	}

	keys := slices.SortedFunc(maps.Keys(all), func(a, b answerKey) int {
		return cmp.Or(cmp.Compare(a.question, b.question), cmp.Compare(a.subject, b.subject))
	})
	return parallel.Map(ctx, keys, func(key answerKey) (row, error) {
		return row{
			table:  "answer",
			key:    []string{string(key.question), key.subject},
			values: [][]byte{compress(all[key])},
		}, nil
	})
}
