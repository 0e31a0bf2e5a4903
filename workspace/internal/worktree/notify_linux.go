package worktree

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// What a notifier can be asked to report, and what its events say.
const (
	opRead      = unix.IN_ACCESS // of a file's content, or of a folder's names
	opOpen      = unix.IN_OPEN
	opCreate    = unix.IN_CREATE
	opMovedTo   = unix.IN_MOVED_TO
	opDelete    = unix.IN_DELETE
	opMovedFrom = unix.IN_MOVED_FROM
	opSelfGone  = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	opFolder    = unix.IN_ISDIR
	opChanges   = opCreate | opMovedTo | opDelete | opMovedFrom | opSelfGone | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE
)

// watchLimit leaves three quarters of the user's inotify watches to their editor and other programs.
var watchLimit = sync.OnceValue(func() int64 {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64) // with no limit known, nothing is watched
	return limit / 4
})

// maxNotifiers is a quarter of the 128 that a user has by default.
const maxNotifiers = 32

// What this process holds of each.
var notifiers, watches atomic.Int64

// notifier has the kernel queue what is done in some folders of a tree.
type notifier struct {
	fd      int
	root    string
	folders map[int32]string // by watch
}

func newNotifier(root string) (*notifier, error) {
	fd, err := -1, errNoWatches
	if notifiers.Add(1) <= maxNotifiers {
		fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	}
	if err != nil {
		notifiers.Add(-1)
		return nil, err
	}
	return &notifier{fd: fd, root: root, folders: map[int32]string{}}, nil
}

// mayAddWatches reports whether this process may watch so many more folders.
func mayAddWatches(count int) bool { return watches.Load()+int64(count) <= watchLimit() }

// add watches the folder at a slash path, which is "." for the root.
func (n *notifier) add(folder string, ops uint32) error {
	id, err := unix.InotifyAddWatch(n.fd, filepath.Join(n.root, folder), ops|unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW)
	if err != nil {
		return err
	}
	if _, known := n.folders[int32(id)]; !known {
		watches.Add(1)
	}
	n.folders[int32(id)] = folder
	return nil
}

// drain visits the events since it was last called, and reports whether those were all.
func (n *notifier) drain(visit func(event)) (complete bool) {
	complete = true
	var buf [16 << 10]byte
	for {
		var size int
		err := retry(func() (err error) {
			size, err = unix.Read(n.fd, buf[:])
			return err
		})
		if err != nil {
			return complete && errors.Is(err, unix.EAGAIN)
		}
		for data := buf[:size]; len(data) > 0; {
			id := int32(binary.NativeEndian.Uint32(data))
			op := binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(data[12:])
			name := unix.ByteSliceToString(data[unix.SizeofInotifyEvent:end])
			data = data[end:]
			switch folder, known := n.folders[id]; {
			case !known || op&unix.IN_UNMOUNT != 0: // the queue's overflow is of no watch
				complete = false
			case op&unix.IN_IGNORED != 0:
				delete(n.folders, id)
				watches.Add(-1)
			default:
				visit(event{folder, name, op})
			}
		}
	}
}

func (n *notifier) close() {
	_ = unix.Close(n.fd)
	watches.Add(-int64(len(n.folders)))
	notifiers.Add(-1)
}
