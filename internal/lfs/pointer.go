package lfs

import (
	"fmt"
	"regexp"
	"strconv"
)

const (
	// Filter is the value of the filter attribute that puts a file in LFS.
	Filter = "lfs"
	// ConfigFile is at the top of a commit, and can name the LFS server.
	ConfigFile = ".lfsconfig"
	// MaxPointerSize is the size past which no file is a pointer.
	MaxPointerSize = 1024
)

// Pointer names an object.
type Pointer struct {
	OID  string `json:"oid"` // its SHA-256, in hexadecimal
	Size int64  `json:"size"`
}

// File is a path that holds a pointer.
type File struct {
	Path string
	Pointer
}

// Like git-lfs, this accepts its early versions' names and a change of line ends. It
// does not accept extensions, whose objects are not the file's content.
var pointerText = regexp.MustCompile(`^\s*version (?:https://git-lfs\.github\.com/spec/v1|https://hawser\.github\.com/spec/v1|http://git-media\.io/v/2)\r?\n` +
	`oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*$`)

// Parse returns the pointer that a file's whole content is, if it is one.
func Parse(content []byte) (p Pointer, ok bool) {
	if len(content) > MaxPointerSize {
		return Pointer{}, false
	}
	m := pointerText.FindSubmatch(content)
	if m == nil {
		return Pointer{}, false
	}
	size, err := strconv.ParseInt(string(m[2]), 10, 64)
	return Pointer{OID: string(m[1]), Size: size}, err == nil
}

// Text returns the pointer as it is committed. An empty file stands for itself.
func (p Pointer) Text() string {
	if p.Size == 0 {
		return ""
	}
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", p.OID, p.Size)
}
