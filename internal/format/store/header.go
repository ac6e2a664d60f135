package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The layout of SQLite's header; see https://sqlite.org/fileformat.html.
const (
	headerSize          = 100
	pageCountOffset     = 28
	userVersionOffset   = 60
	applicationIDOffset = 68
)

// A Header is the start of a file.
type Header []byte

// ReadHeader returns as much of a file's header as there is.
func ReadHeader(file io.ReaderAt) Header {
	header := make([]byte, headerSize)
	n, _ := file.ReadAt(header, 0)
	return header[:n]
}

// IsSQLite reports whether the file is a database of any kind.
func (h Header) IsSQLite() bool { return bytes.HasPrefix(h, []byte("SQLite format 3\x00")) }

// IsForeign reports whether the file is a database that Chandler did not write.
func (h Header) IsForeign() bool {
	return h.IsSQLite() && len(h) == headerSize && h.field(applicationIDOffset) != applicationID
}

func (h Header) field(offset int) int64 { return int64(binary.BigEndian.Uint32(h[offset:])) }

// check fails unless a file of this header and size is a whole catalog.db in a known format.
func (h Header) check(size int64) error {
	if !h.IsSQLite() || h.IsForeign() {
		return errors.New("it is not a catalog.db; make one with chandler build, under a name that is free")
	}
	if len(h) < headerSize {
		return errors.New("it is cut short; copy or build it again")
	}

	version := h.field(userVersionOffset)
	if version > FormatVersion {
		return fmt.Errorf("it has format version %d, and this Chandler reads up to %d; upgrade Chandler",
			version, FormatVersion)
	}

	fullSize := h.field(pageCountOffset) * pageSize
	if size < fullSize {
		return fmt.Errorf("it is cut short, at %d of %d bytes; copy or build it again", size, fullSize)
	}
	return nil
}
