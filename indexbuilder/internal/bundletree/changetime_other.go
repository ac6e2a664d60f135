//go:build !linux

package bundletree

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
