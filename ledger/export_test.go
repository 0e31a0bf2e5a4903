package ledger

import "os"

// SyncData lets the benchmarks' baseline make the same system call as the store.
func SyncData(f *os.File) error { return osFile{f}.SyncData() }
