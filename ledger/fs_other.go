//go:build !linux

package ledger

func (f osFile) SyncData() error { return f.Sync() }
