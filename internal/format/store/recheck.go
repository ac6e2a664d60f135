package store

import (
	"fmt"
	"sync"
	"time"
)

// A fileState is what the file of an open DB should be like.
type fileState struct {
	size, checksum int64

	mutex sync.Mutex
	// modified is the file's time when it was last found whole.
	modified time.Time
}

// Recheck reports damage that was done to the file in place, since it was opened. It reads the file only
// if its time has changed.
func (db *DB) Recheck() error {
	if db.file == nil {
		return nil
	}
	want := &db.opened
	want.mutex.Lock()
	defer want.mutex.Unlock()

	info, err := db.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < want.size {
		return db.damaged(fmt.Errorf("it was cut short, to %d of %d bytes", info.Size(), want.size))
	}
	if info.ModTime().Equal(want.modified) {
		return nil
	}
	if err := db.checkFile(want.size, want.checksum); err != nil {
		return err
	}
	want.modified = info.ModTime()
	return nil
}
