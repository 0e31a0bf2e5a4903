package worktree

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/odb"
)

// The state file is the format's name, the fields of state as 64-bit numbers and
// counted strings, and a CRC-32. Any other content means that nothing is known.
const stateFormat = "muster checkout 2"

func statePath(slot string) string { return filepath.Join(slot, "state") }

// Peek returns the summary of the tree in slot. It needs no lock, and may be wrong.
func Peek(slot string) Summary {
	file, err := os.Open(statePath(slot))
	if err != nil {
		return Summary{}
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := io.ReadFull(file, head)
	return (&decoder{string(head[:n])}).summary()
}

// Idle returns how long ago the tree in slot was last reset, or a very long time.
func Idle(slot string) time.Duration {
	info, err := os.Stat(statePath(slot))
	if err != nil {
		return math.MaxInt64
	}
	return max(time.Since(info.ModTime()), 0)
}

// Delete removes the tree in slot. Its state goes first, so that nothing trusts
// what a crash leaves. Then go its files, before anything that is noted about them.
func Delete(slot string) error {
	for _, path := range []string{statePath(slot), sealPath(slot), filepath.Join(slot, parentFolder), filepath.Join(slot, homeFolder), slot} {
		if err := prune(unix.AT_FDCWD, path, "", nil); err != nil {
			return pathError("remove", path, err)
		}
	}
	return nil
}

// openChecked returns a decoder of a file that ends in its CRC-32. Any other file yields zero values.
func openChecked(path string) *decoder {
	data, _ := os.ReadFile(path)
	end := len(data) - 4
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return &decoder{}
	}
	return &decoder{string(data[:end])}
}

func load(slot string) state {
	d := openChecked(statePath(slot))
	s := state{Summary: d.summary(), Life: d.text(), attributes: d.text(), since: d.number(), kept: make([]string, d.count())}
	for i := range s.kept {
		s.kept[i] = d.text()
	}
	d.node(&s.root)
	return s
}

// writeInPlace replaces a file's content, because a rename or a truncation to nothing would make
// some file systems wait for the disk.
func writeInPlace(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Truncate(int64(len(data))), file.Close())
}

func (t *Tree) save() error {
	s := &t.state
	e := &encoder{make([]byte, 0, statusAt(statePath(t.slot)).size+4096)}
	e.text(stateFormat)
	e.text(string(s.Commit))
	e.text(s.Stamp)
	e.flag(s.Ready)
	e.text(s.Life)
	e.text(s.attributes)
	e.number(s.since)
	e.number(int64(len(s.kept)))
	for _, p := range s.kept {
		e.text(p)
	}
	e.node(&s.root)
	return writeInPlace(statePath(t.slot), e.withChecksum())
}

// now returns the file system's time, which lags the machine's by up to a tick.
func (t *Tree) now() (int64, error) {
	if err := unix.Chmod(t.slot, 0o700); err != nil {
		return 0, err
	}
	st, err := lstat(unix.AT_FDCWD, t.slot)
	return st.ctime, err
}

type encoder struct{ data []byte }

func (e *encoder) number(n int64) { e.data = binary.LittleEndian.AppendUint64(e.data, uint64(n)) }

func (e *encoder) text(s string) {
	e.number(int64(len(s)))
	e.data = append(e.data, s...)
}

func (e *encoder) flag(set bool) {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
}

func (e *encoder) status(mode odb.Mode, st status) {
	for _, v := range [...]int64{int64(mode)<<32 | int64(st.mode), st.inode, st.size, st.mtime, st.ctime} {
		e.number(v)
	}
}

func (e *encoder) withChecksum() []byte {
	return binary.LittleEndian.AppendUint32(e.data, crc32.ChecksumIEEE(e.data))
}

func (e *encoder) node(n *node) {
	e.text(n.Name)
	e.text(string(n.ID))
	e.status(n.Mode, n.stat)
	if n.isDir() {
		e.text(string(n.tree))
		e.number(int64(len(n.kids)))
		for i := range n.kids {
			e.node(&n.kids[i])
		}
	}
}

// decoder yields zero values once its data runs out.
type decoder struct{ data string }

func (d *decoder) number() int64 {
	if len(d.data) < 8 {
		return 0
	}
	n := binary.LittleEndian.Uint64([]byte(d.data[:8]))
	d.data = d.data[8:]
	return int64(n)
}

func (d *decoder) count() int {
	n := uint64(d.number())
	return int(min(n, uint64(len(d.data))))
}

func (d *decoder) text() string {
	n := d.count()
	s := d.data[:n]
	d.data = d.data[n:]
	return s
}

func (d *decoder) flag() bool { return d.number() == 1 }

func (d *decoder) status() (odb.Mode, status) {
	modes := d.number()
	return odb.Mode(modes >> 32), status{mode: uint32(modes), inode: d.number(), size: d.number(), mtime: d.number(), ctime: d.number()}
}

func (d *decoder) summary() Summary {
	if d.text() != stateFormat {
		d.data = ""
	}
	return Summary{Commit: odb.ID(d.text()), Stamp: d.text(), Ready: d.flag()}
}

func (d *decoder) node(n *node) {
	n.Name = d.text()
	n.ID = odb.ID(d.text())
	n.Mode, n.stat = d.status()
	if n.isDir() {
		n.tree = odb.ID(d.text())
		n.kids = make([]node, d.count())
		for i := range n.kids {
			d.node(&n.kids[i])
		}
	}
}
