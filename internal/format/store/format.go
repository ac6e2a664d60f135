// Package store is the format of catalog.db, and the queries that it is built to answer.
//
// The file is an SQLite database that never changes. Its key columns can be
// read with any SQLite tool; its other values are protocol buffers, many of them
// replies that are ready to send.
//
// Opening costs the same for any size, yet damage never gives a wrong answer.
// Each stored value has its own checksum, over itself, its key and the catalog's
// digest, so a lookup that finds one can answer at once. A miss or a listing could
// be wrong if an index is damaged, so the first one waits until the whole file
// has been checked.
package store

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/chandler-dev/chandler/internal/must"
)

const (
	// FormatVersion is the file's user_version. A change that an older release
	// would misread needs a new one, and must go on reading the older ones.
	//
	//	1: the first.
	FormatVersion = 1
	// applicationID is "Chdl".
	applicationID = 0x4368646c

	pageSize = 8192
	// infoPage is the page that holds the file's checksum, since the info table is made first.
	infoPage = 2

	// recordBlockSize trades the size of the file against the time to read one
	// bundle. Neighbouring versions differ little, so a block compresses well.
	recordBlockSize = 48 << 10
	listBlockSize   = 128 << 10
)

var schema = []string{
	"CREATE TABLE info (digest TEXT, checksum INTEGER)",

	// reply is an api.Package, summary a PackageSummary, detail a compressed Package, and
	// snapshot a compressed PackageRecord with light bundles.
	"CREATE TABLE package (name TEXT PRIMARY KEY, reply BLOB, summary BLOB, detail BLOB, snapshot BLOB)",

	// icon is JSON, as in a ClusterServiceVersion. It has a table of its own because
	// SQLite would read through many pages to reach it as a last column of package.
	"CREATE TABLE looks (package TEXT PRIMARY KEY, description BLOB, icon BLOB)",

	// data is the location of a BundleRecord.
	"CREATE TABLE bundle (package TEXT, name TEXT, version TEXT, data BLOB, PRIMARY KEY (package, name)) WITHOUT ROWID",

	// In these two, data is a location followed by an EntryRecord; a channel has its head's. At
	// the location are a flag that says whether there are manifests, and an api.Bundle without them.
	"CREATE TABLE channel (package TEXT, name TEXT, data BLOB, PRIMARY KEY (package, name)) WITHOUT ROWID",
	"CREATE TABLE entry (package TEXT, channel TEXT, bundle TEXT, data BLOB, " +
		"PRIMARY KEY (package, channel, bundle)) WITHOUT ROWID",

	// data is a compressed run of the messages that locations point to.
	"CREATE TABLE block (package TEXT, number TEXT, data BLOB, PRIMARY KEY (package, number))",

	// data is a ManifestChunk that holds the whole of a compressed manifest.
	"CREATE TABLE manifest (sha256 TEXT PRIMARY KEY, data BLOB)",

	// data is a compressed list of messages, each after its length.
	"CREATE TABLE answer (question TEXT, subject TEXT, data BLOB, PRIMARY KEY (question, subject))",

	`CREATE VIRTUAL TABLE search USING fts4 (content="", tokenize=unicode61, prefix="1", ` +
		"name, title, keywords, apis, synopsis, description)",
}

// A Question is a kind of precomputed list, as named in the answer table.
type Question string

// The questions, each with its subject and the messages that answer it.
const (
	Replacing    Question = "replacing"     // a bundle's name; api.ChannelEntry
	Providing    Question = "providing"     // [APISubject]; api.ChannelEntry
	HeadsProvide Question = "heads-provide" // [APISubject]; api.ChannelEntry
	listing      Question = "bundles"       // a block's number; a flag for inline, and an api.Bundle
	blobs        Question = "blobs"         // a package's name, or nothing; BlobRecord
	kinds        Question = "kinds"         // a package's name; KindRecord. An older file lacks it
)

// APISubject names an API in a question.
func APISubject(group, version, kind string) string { return group + "\n" + version + "\n" + kind }

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must.Get(zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must.Get(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30)))
	})
)

func compress(data []byte) []byte { return encoder().EncodeAll(data, nil) }

// encodeFlag returns the one byte that precedes some messages.
func encodeFlag(set bool) []byte {
	if set {
		return []byte{1}
	}
	return []byte{0}
}

// A location is where a message lies among its package's blocks.
type location struct{ Block, Offset, Length uint32 }

func (l location) bytes() []byte {
	// A struct of fixed size always encodes.
	data, _ := binary.Append(nil, binary.BigEndian, l)
	return data
}

// readLocation returns the location that data begins with, and the rest of data.
func readLocation(data []byte) (location, []byte, error) {
	var l location
	n, err := binary.Decode(data, binary.BigEndian, &l)
	return l, data[n:], err
}
