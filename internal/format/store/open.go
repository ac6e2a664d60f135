package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// connections are all opened at the start, since the path may later lead to another catalog.
const connections = 4

// A DB is an open catalog. It is safe for concurrent use.
type DB struct {
	name   string
	digest string
	// file is nil for a catalog in memory.
	file   *os.File
	opened fileState
	idle   chan *connection
	closed chan struct{}
	close  sync.Once

	// Each of these does its work once.
	verify    func() error
	summaries func() ([]*catalogv1.PackageSummary, error)
}

func fileURI(path, query string) string { return "file:" + url.PathEscape(path) + "?" + query }

// Open opens a file. What is then done to its path does not affect the DB.
func Open(path string) (*DB, error) {
	uri := fileURI(path, "mode=ro&immutable=1&_cache_size=-1024&_mutex=no")
	for {
		file, info, err := openFile(path)
		if err != nil {
			return nil, err
		}
		db, err := connect(path, uri, file, info.Size())
		if err == nil {
			db.opened.modified = info.ModTime()
		}
		if !wasReplaced(path, info) {
			return db, err
		}

		// The connections may have opened different files, so start again.
		if db != nil {
			db.Close()
		}
	}
}

// openFile opens a file, and checks its header.
func openFile(path string) (*os.File, os.FileInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := ReadHeader(file).check(info.Size()); err != nil {
		file.Close()
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, info, nil
}

// wasReplaced reports whether path now leads to another file than the one that was opened.
func wasReplaced(path string, opened os.FileInfo) bool {
	now, err := os.Stat(path)
	return err == nil && !os.SameFile(opened, now)
}

// Compile returns a DB for a valid catalog, in a temporary file that is unlinked
// at once or, with no writable directory, in memory.
func Compile(ctx context.Context, c *catalog.Catalog) (*DB, error) {
	dir, err := os.MkdirTemp("", "chandler-")
	if err != nil {
		return compileInMemory(ctx, c)
	}
	defer os.RemoveAll(dir)

	path := filepath.Join(dir, "catalog.db")
	if err := Create(ctx, path, c); err != nil {
		// The disk may be full. A fault of any other kind will come up again.
		return compileInMemory(ctx, c)
	}
	return Open(path)
}

func compileInMemory(ctx context.Context, c *catalog.Catalog) (*DB, error) {
	// The database lasts while any connection to it is open.
	uri := "file:/" + rand.Text() + "?vfs=memdb&_journal=OFF"
	writer, err := sql.Open("sqlite3", uri)
	if err != nil {
		return nil, err
	}
	defer writer.Close()

	if err := fill(ctx, writer, c); err != nil {
		return nil, err
	}
	return connect("the compiled catalog", uri+"&_cache_size=-1024", nil, 0)
}

// connect returns a DB that owns file. It closes the file if it fails.
func connect(name, uri string, file *os.File, size int64) (*DB, error) {
	db := &DB{
		name:   name,
		file:   file,
		idle:   make(chan *connection, connections),
		closed: make(chan struct{}),
	}
	checksum, err := db.openConnections(uri)
	if err != nil {
		_ = db.release(len(db.idle))
		return nil, db.damaged(err)
	}

	db.opened = fileState{size: size, checksum: checksum}
	db.summaries = sync.OnceValues(db.readSummaries)
	db.verify = sync.OnceValue(func() error { return db.checkFile(size, checksum) })
	return db, nil
}

// openConnections fills the pool, sets the digest, and returns the checksum that the file should have.
func (db *DB) openConnections(uri string) (int64, error) {
	var checksum int64
	readInfo := func(row values) error {
		db.digest = column[string](row, 0)
		checksum = column[int64](row, 1)
		return nil
	}
	for range connections {
		c, err := openConnection(uri)
		if err != nil {
			return 0, err
		}
		db.idle <- c
		if err := c.query("SELECT digest, checksum FROM info", nil, readInfo); err != nil {
			return 0, err
		}
	}
	if db.digest == "" {
		return 0, errors.New("it has no digest")
	}
	return checksum, nil
}

func (db *DB) checkFile(size, want int64) error {
	if db.file == nil {
		return nil
	}
	got, err := fileChecksum(db.file, size)
	if err != nil {
		return db.damaged(err)
	}
	if int64(got) != want {
		return db.damaged(errors.New("it does not match its checksum"))
	}
	return nil
}

// Digest returns the digest of the catalog.
func (db *DB) Digest() string { return db.digest }

// Verify reads the whole file once, and reports any damage.
func (db *DB) Verify() error { return db.verify() }

// Close waits for the queries under way. Later ones fail.
func (db *DB) Close() error {
	var err error
	db.close.Do(func() { err = db.release(connections) })
	return err
}

// release closes that many connections, each once it is idle, and then the file.
func (db *DB) release(open int) error {
	close(db.closed)
	var failures []error
	for range open {
		c := <-db.idle
		failures = append(failures, c.close())
	}
	if db.file != nil {
		failures = append(failures, db.file.Close())
	}
	return errors.Join(failures...)
}
