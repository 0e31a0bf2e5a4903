package git

import (
	"encoding/binary"
	"errors"
	"strings"
)

// IndexEntry is a path in an index file.
type IndexEntry struct {
	Path string
	Mode uint32
	ID   string // raw bytes
	// FromDisk is false for an entry that git was given outright, as by --cacheinfo.
	FromDisk bool
}

// Errors of [ParseIndex].
var (
	ErrBadIndex = errors.New("the index is damaged")
	// ErrPartialIndex is a split or sparse index, which does not list every path.
	ErrPartialIndex = errors.New("the index is split or sparse")
)

const (
	indexHeader  = 12
	entryStatus  = 40 // times, device, inode, mode, owner and size
	extendedFlag = 0x4000
	maxPath      = 4096
)

// ParseIndex reads versions 2 to 4 of git's index format. It is safe on any
// input, and vouches for nothing that the entries say.
func ParseIndex(data string, idSize int) ([]IndexEntry, error) {
	if len(data) < indexHeader+idSize || data[:4] != "DIRC" {
		return nil, ErrBadIndex
	}
	version := number(data[4:])
	count := int(number(data[8:]))
	rest := data[indexHeader : len(data)-idSize]
	fixed := entryStatus + idSize + 2
	if version < 2 || version > 4 || count > len(rest)/fixed {
		return nil, ErrBadIndex
	}
	entries := make([]IndexEntry, count)
	previous := ""
	for i := range entries {
		if len(rest) < fixed+2 {
			return nil, ErrBadIndex
		}
		e := &entries[i]
		*e = IndexEntry{Mode: number(rest[24:]), ID: rest[entryStatus : entryStatus+idSize], FromDisk: number(rest[8:]) != 0}
		start := fixed
		if number(rest[fixed-4:])&extendedFlag != 0 {
			start += 2
		}
		var ok bool
		if version == 4 {
			e.Path, rest, ok = compressedPath(rest[start:], previous)
		} else {
			e.Path, rest, ok = paddedPath(rest, start)
		}
		if !ok {
			return nil, ErrBadIndex
		}
		previous = e.Path
	}
	return entries, checkExtensions(rest)
}

func number(s string) uint32 { return binary.BigEndian.Uint32([]byte(s[:4])) }

// paddedPath reads the path at start of an entry whose size is a multiple of eight.
func paddedPath(entry string, start int) (path, rest string, ok bool) {
	path, _, ok = strings.Cut(entry[start:], "\x00")
	size := (start + len(path) + 8) &^ 7
	if !ok || size > len(entry) {
		return "", "", false
	}
	return path, entry[size:], true
}

// compressedPath reads how many bytes to drop from the previous path, and what to put in their place.
func compressedPath(data, previous string) (path, rest string, ok bool) {
	drop := -1
	for more := true; more; data = data[1:] {
		if data == "" || drop > len(previous) {
			return "", "", false
		}
		drop = (drop+1)<<7 | int(data[0]&0x7f)
		more = data[0]&0x80 != 0
	}
	suffix, rest, ok := strings.Cut(data, "\x00")
	if !ok || drop > len(previous) || len(previous)-drop+len(suffix) > maxPath {
		return "", "", false
	}
	return previous[:len(previous)-drop] + suffix, rest, true
}

// checkExtensions refuses those that a reader must understand, whose names are in lower case.
func checkExtensions(data string) error {
	for data != "" {
		if len(data) < 8 || int(number(data[4:])) > len(data)-8 {
			return ErrBadIndex
		}
		if data[0] < 'A' || data[0] > 'Z' {
			return ErrPartialIndex
		}
		data = data[8+int(number(data[4:])):]
	}
	return nil
}
