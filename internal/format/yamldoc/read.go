package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

func tooLarge(limit int64) error {
	return fmt.Errorf("the file is larger than the limit of %d MiB; split it", limit>>20)
}

// ReadFile returns the bytes of a regular file that is within [MaxFileSize].
func ReadFile(fsys fs.FS, name string) ([]byte, error) {
	return ReadFileInto(new(bytes.Buffer), fsys, name, MaxFileSize)
}

// ReadFileInto is [ReadFile] with a limit of its own, in the memory of a buffer. It drops what the buffer held.
func ReadFileInto(buffer *bytes.Buffer, fsys fs.FS, name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	if info.Size() > limit {
		return nil, tooLarge(limit)
	}

	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	buffer.Reset()
	buffer.Grow(int(info.Size()) + bytes.MinRead)
	_, err = buffer.ReadFrom(file)
	return buffer.Bytes(), err
}

// Read returns the rest of an open file, which may be a pipe, if it is within [MaxFileSize].
func Read(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err == nil && info.Size() > MaxFileSize {
		return nil, tooLarge(MaxFileSize)
	}

	// The size of a pipe is known only once it has been read.
	data, err := io.ReadAll(io.LimitReader(file, MaxFileSize+1))
	if len(data) > MaxFileSize {
		return nil, tooLarge(MaxFileSize)
	}
	return data, err
}
