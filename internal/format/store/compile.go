package store

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/wire"
)

// A row is one row to insert. Its columns are the key, the plain ones, and then
// the values, each of which gets a checksum.
type row struct {
	table  string
	key    []string
	plain  []string
	values [][]byte
}

// A compiledPackage is all that the file holds about a package. Packages compile in parallel.
type compiledPackage struct {
	rows    []row
	search  searchText
	answers answers
	listed  []listedBundle
}

// appendMessage encodes a message, always to the same bytes.
func appendMessage(data []byte, message proto.Message) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(data, message)
}

func compile(p *catalog.Package) (*compiledPackage, error) {
	c := &compiledPackage{answers: answers{}}
	if err := c.addPackage(p); err != nil {
		return nil, err
	}

	replies := map[string]*api.Bundle{}
	for _, b := range p.Bundles {
		replies[b.Name] = wire.RegistryBundle(b)
	}
	locations, err := c.addBundles(p, replies)
	if err != nil {
		return nil, err
	}

	byName := func(a, b catalog.Entry) int { return cmp.Compare(a.Name, b.Name) }
	for _, channel := range p.Channels {
		head, _ := channel.Head()
		for _, e := range slices.SortedFunc(slices.Values(channel.Entries), byName) {
			entry := channelEntry{
				Entry:       e,
				packageName: p.Name,
				channel:     channel,
				isHead:      e.Name == head,
			}
			if err := c.addEntry(entry, replies[e.Name], locations[e.Name]); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

func (c *compiledPackage) addRow(table string, key []string, values ...[]byte) {
	c.rows = append(c.rows, row{
		table:  table,
		key:    key,
		values: values,
	})
}

func (c *compiledPackage) addPackage(p *catalog.Package) error {
	icon, err := wire.IconJSON(p.Icon)
	if err != nil {
		return err
	}
	described := describe.Package(p)
	reply, err := appendMessage(nil, wire.RegistryPackage(p))
	if err != nil {
		return err
	}
	summary, err := appendMessage(nil, described.GetSummary())
	if err != nil {
		return err
	}
	detail, err := appendMessage(nil, described)
	if err != nil {
		return err
	}
	snapshot, err := appendMessage(nil, wire.SnapshotRecord(p))
	if err != nil {
		return err
	}

	c.addRow("package", []string{p.Name}, reply, summary, compress(detail), compress(snapshot))
	c.addRow("looks", []string{p.Name}, []byte(p.Description), icon)
	c.search = newSearchText(described.GetDefaultBundle())
	return c.answers.addKinds(p)
}

// A block collects messages that are compressed together.
type block struct {
	number uint32
	data   []byte
}

// add appends a message after a prefix, and returns the location of both.
func (b *block) add(prefix []byte, message proto.Message) (location, error) {
	offset := len(b.data)
	data, err := appendMessage(append(b.data, prefix...), message)
	if err != nil {
		return location{}, err
	}
	b.data = data
	return location{
		Block:  b.number,
		Offset: uint32(offset),
		Length: uint32(len(data) - offset),
	}, nil
}

// addBundles adds the bundles' records and replies in blocks, and returns the location of each
// reply. A reply repeats its record in another form, so right after that it compresses to very little.
func (c *compiledPackage) addBundles(p *catalog.Package, replies map[string]*api.Bundle) (map[string]location, error) {
	locations := map[string]location{}
	var current block
	for i, b := range slices.SortedFunc(slices.Values(p.Bundles), catalog.Compare) {
		recordAt, err := current.add(nil, wire.BundleRecord(b))
		if err != nil {
			return nil, err
		}
		c.rows = append(c.rows, row{
			table:  "bundle",
			key:    []string{p.Name, b.Name},
			plain:  []string{b.Version.String()},
			values: [][]byte{recordAt.bytes()},
		})

		reply, err := withStandIn(replies[b.Name], b, p)
		if err != nil {
			return nil, err
		}
		replyAt, err := current.add(encodeFlag(len(b.Manifests) > 0), reply)
		if err != nil {
			return nil, err
		}
		locations[b.Name] = replyAt

		isLast := i == len(p.Bundles)-1
		if isLast || len(current.data) >= recordBlockSize {
			c.addRow("block", []string{p.Name, strconv.Itoa(int(current.number))}, compress(current.data))
			current.number++
			current.data = current.data[:0]
		}
	}
	return locations, nil
}

// withStandIn returns the reply or, if the bundle needs one, a copy with a stand-in ClusterServiceVersion.
func withStandIn(reply *api.Bundle, b *catalog.Bundle, p *catalog.Package) (*api.Bundle, error) {
	if !wire.NeedsStandIn(b) {
		return reply, nil
	}
	csv, err := wire.StandIn(b, p)
	if err != nil {
		return nil, err
	}
	reply = proto.CloneOf(reply)
	reply.CsvJson = csv
	return reply, nil
}

// A channelEntry is an entry together with its place in the catalog.
type channelEntry struct {
	catalog.Entry
	packageName string
	channel     *catalog.Channel
	isHead      bool
}

// addEntry adds an entry's rows, and adds it to the precomputed lists.
func (c *compiledPackage) addEntry(e channelEntry, reply *api.Bundle, replyAt location) error {
	record := wire.Entry(catalog.Entry{Name: e.Name, SkipRange: e.SkipRange})
	data, err := appendMessage(replyAt.bytes(), record)
	if err != nil {
		return err
	}
	c.addRow("entry", []string{e.packageName, e.channel.Name, e.Name}, data)
	if e.isHead {
		c.addRow("channel", []string{e.packageName, e.channel.Name}, slices.Clone(data))
	}

	listed, err := newListedBundle(e, reply)
	if err != nil {
		return err
	}
	c.listed = append(c.listed, listed)
	return c.answers.addEntry(e, reply.GetProvidedApis())
}
