package main

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// diskUse returns the bytes that the files under dir take. A file with several names counts once.
func diskUse(dir string) (bytes float64) {
	seen := map[uint64]bool{}
	// Files come and go during the walk.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && !seen[stat.Ino] {
			seen[stat.Ino] = true
			bytes += float64(stat.Blocks) * 512
		}
		return nil
	})
	return bytes
}

// watchDisk samples [diskUse] until peak is called. It walks for a twentieth of the time at most.
func watchDisk(dir string) (peak func() float64) {
	stop := make(chan struct{})
	result := make(chan float64)
	go func() {
		var most float64
		for pause := 250 * time.Millisecond; ; {
			select {
			case <-stop:
				result <- max(most, diskUse(dir))
				return
			case <-time.After(pause):
			}
			began := time.Now()
			most = max(most, diskUse(dir))
			pause = max(250*time.Millisecond, 19*time.Since(began))
		}
	}()
	return func() float64 {
		close(stop)
		return <-result
	}
}
