package ledger

import "golang.org/x/sys/unix"

func (f osFile) SyncData() error { return f.call("fdatasync", unix.Fdatasync) }
