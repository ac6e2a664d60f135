package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/parallel"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Create writes a valid catalog to a new file. Nothing is journalled or flushed,
// because the caller writes aside and renames.
func Create(ctx context.Context, path string, c *catalog.Catalog) error {
	db, err := sql.Open("sqlite3", fileURI(path, "_journal=OFF&_sync=OFF"))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := fill(ctx, db, c); err != nil {
		return err
	}

	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	checksum, err := fileChecksum(file, info.Size())
	if err != nil {
		return err
	}

	if _, err := db.ExecContext(ctx, "UPDATE info SET checksum = ?", checksum); err != nil {
		return err
	}
	return db.Close()
}

// fill writes everything but the file's checksum to an empty database.
func fill(ctx context.Context, db *sql.DB, c *catalog.Catalog) error {
	if err := createTables(ctx, db); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	// After the commit this does nothing.
	defer func() { _ = tx.Rollback() }()

	w := &writer{tx: tx, statements: map[string]*sql.Stmt{}}
	if err := w.writeCatalog(ctx, c); err != nil {
		// A cancelled transaction fails with an error that hides the reason.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	}
	return tx.Commit()
}

func createTables(ctx context.Context, db *sql.DB) error {
	settings := []string{
		fmt.Sprintf("PRAGMA page_size = %d", pageSize),
		fmt.Sprintf("PRAGMA application_id = %d", applicationID),
		fmt.Sprintf("PRAGMA user_version = %d", FormatVersion),
		"PRAGMA temp_store = MEMORY",
	}
	statements := slices.Concat(settings, schema)
	_, err := db.ExecContext(ctx, strings.Join(statements, ";\n"))
	return err
}

// A writer inserts rows in one transaction, and prepares each statement once.
type writer struct {
	tx         *sql.Tx
	digest     string
	statements map[string]*sql.Stmt
}

func (w *writer) writeCatalog(ctx context.Context, c *catalog.Catalog) error {
	// SQLite has one writer, so the rows that need no compiling go in while the packages compile.
	var packages []*compiledPackage
	group, compiling := errgroup.WithContext(ctx)
	group.Go(func() error {
		var err error
		packages, err = parallel.Map(compiling, c.Packages, compile)
		return err
	})
	group.Go(func() error {
		w.digest = c.Digest()
		if err := w.exec("INSERT INTO info VALUES (?, 0)", w.digest); err != nil {
			return err
		}
		return w.insertManifests(c)
	})
	if err := group.Wait(); err != nil {
		return err
	}

	var answerTable []row
	group, joining := errgroup.WithContext(ctx)
	group.Go(func() error {
		var err error
		answerTable, err = answerRows(joining, c, packages)
		return err
	})
	group.Go(func() error { return w.insertPackages(packages) })
	if err := group.Wait(); err != nil {
		return err
	}
	return w.insert(answerTable...)
}

func (w *writer) insertPackages(packages []*compiledPackage) error {
	for i, p := range packages {
		if err := w.insert(p.rows...); err != nil {
			return err
		}
		if err := w.insertSearchText(i, p.search); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) exec(query string, args ...any) error {
	if w.statements[query] == nil {
		prepared, err := w.tx.Prepare(query)
		if err != nil {
			return err
		}
		w.statements[query] = prepared
	}
	_, err := w.statements[query].Exec(args...)
	return err
}

func (w *writer) insert(rows ...row) error {
	for _, r := range rows {
		args := make([]any, 0, len(r.key)+len(r.plain)+len(r.values))
		for _, text := range slices.Concat(r.key, r.plain) {
			args = append(args, text)
		}
		for _, value := range r.values {
			args = append(args, appendChecksum(w.digest, r.key, value))
		}

		placeholders := "?" + strings.Repeat(", ?", len(args)-1)
		if err := w.exec("INSERT INTO "+r.table+" VALUES ("+placeholders+")", args...); err != nil {
			return err
		}
	}
	return nil
}

// insertSearchText indexes a package under its position in the catalog.
func (w *writer) insertSearchText(position int, text searchText) error {
	const query = "INSERT INTO search (docid, name, title, keywords, apis, synopsis, description) " +
		"VALUES (?, ?, ?, ?, ?, ?, ?)"
	return w.exec(query, position, text.name, text.title, text.keywords, text.apis, text.synopsis, text.description)
}

// insertManifests stores each distinct manifest once.
func (w *writer) insertManifests(c *catalog.Catalog) error {
	written := map[[32]byte]bool{}
	var buffer []byte
	insert := func(m catalog.Manifest) error {
		chunk := &catalogv1.ManifestChunk{Info: wire.ManifestInfo(m), Data: m.Compressed}
		encoded, err := appendMessage(buffer[:0], chunk)
		if err != nil {
			return err
		}
		buffer = encoded
		return w.insert(row{
			table:  "manifest",
			key:    []string{hex.EncodeToString(m.Sum[:])},
			values: [][]byte{encoded},
		})
	}

	for _, p := range c.Packages {
		for _, b := range p.Bundles {
			for _, m := range b.Manifests {
				if written[m.Sum] {
					continue
				}
				written[m.Sum] = true
				if err := insert(m); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
