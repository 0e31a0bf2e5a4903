//go:build !linux

package worktree

import "errors"

const (
	opRead = 1 << iota
	opOpen
	opCreate
	opMovedTo
	opDelete
	opMovedFrom
	opSelfGone
	opFolder
	opChanges
)

// notifier cannot be had here, so every sweep is whole and what Setup read is unknown.
type notifier struct{ root string }

func newNotifier(string) (*notifier, error) { return nil, errors.ErrUnsupported }
func mayAddWatches(int) bool                { return false }
func (*notifier) add(string, uint32) error  { return errors.ErrUnsupported }
func (*notifier) drain(func(event)) bool    { return false }
func (*notifier) close()                    {}
