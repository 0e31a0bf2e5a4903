package redact

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"regexp"
	"slices"
)

// The bounds on the search of one file: how much of an archive is opened, how much
// is unpacked in all, and how many archives deep.
const (
	maxArchive  = 64 << 20
	maxUnpacked = 256 << 20
	maxDepth    = 5
)

// An unpacker calls visit with each file in an archive, as far as it can be read.
type unpacker func(data []byte, visit func(io.Reader))

// FindUnpacking is [Redactor.Find] that also looks inside gzip, bzip2, zlib, zip and
// tar, and inside one in another. Packed says that it found a secret there, where
// none can be masked.
func (r *Redactor) FindUnpacking(src io.Reader) (found []Secret, packed bool, err error) {
	if r.Empty() {
		return nil, false, nil
	}
	s := &archiveSearch{secrets: r, room: maxUnpacked}
	found, err = s.find(src, 0)
	for _, secret := range s.packed {
		if !slices.Contains(found, secret) {
			found = append(found, secret)
		}
	}
	return found, len(s.packed) > 0, err
}

type archiveSearch struct {
	secrets *Redactor
	room    int // the bytes that may still be unpacked
	packed  []Secret
}

// find returns the secrets in src as it is, and adds those inside it to s.packed.
func (s *archiveSearch) find(src io.Reader, depth int) ([]Secret, error) {
	const headSize = 512
	buffered := bufio.NewReaderSize(src, headSize)
	head, err := buffered.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	unpack := unpackerOf(head)
	if unpack == nil || depth == maxDepth {
		return s.secrets.Find(buffered)
	}
	data, err := io.ReadAll(io.LimitReader(buffered, maxArchive))
	if err != nil {
		return nil, err
	}
	unpack(data, func(file io.Reader) {
		found, _ := s.find(unpacked{file, &s.room}, depth+1) // that reader does not fail
		s.packed = append(s.packed, found...)
	})
	return s.secrets.Find(io.MultiReader(bytes.NewReader(data), buffered))
}

// unpacked reads a file in an archive. It ends where that is damaged, or when there is no room.
type unpacked struct {
	file io.Reader
	room *int
}

func (u unpacked) Read(p []byte) (int, error) {
	if *u.room <= 0 {
		return 0, io.EOF
	}
	n, err := u.file.Read(p)
	*u.room -= n
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}

var bzip2Head = regexp.MustCompile(`^BZh[1-9]`)

func unpackerOf(head []byte) unpacker {
	const tarMagicAt = 257
	switch {
	case len(head) > tarMagicAt && bytes.HasPrefix(head[tarMagicAt:], []byte("ustar")):
		return unpackTar
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return unpackGzip
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return unpackZip
	case bzip2Head.Match(head):
		return func(data []byte, visit func(io.Reader)) { visit(bzip2.NewReader(bytes.NewReader(data))) }
	case len(head) > 1 && head[0] == 0x78 && slices.Contains([]byte{0x01, 0x5e, 0x9c, 0xda}, head[1]):
		return unpackZlib // git stores an object so
	}
	return nil
}

func unpackGzip(data []byte, visit func(io.Reader)) {
	if file, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		visit(file)
	}
}

func unpackZlib(data []byte, visit func(io.Reader)) {
	if file, err := zlib.NewReader(bytes.NewReader(data)); err == nil {
		visit(file)
	}
}

func unpackTar(data []byte, visit func(io.Reader)) {
	archive := tar.NewReader(bytes.NewReader(data))
	for {
		// A header may come with an error about its name, which does not matter here.
		if header, _ := archive.Next(); header == nil {
			return
		}
		visit(archive)
	}
}

func unpackZip(data []byte, visit func(io.Reader)) {
	archive, _ := zip.NewReader(bytes.NewReader(data), int64(len(data))) // as for tar
	if archive == nil {
		return
	}
	for _, entry := range archive.File {
		if file, err := entry.Open(); err == nil {
			visit(file)
			_ = file.Close() // it was only read
		}
	}
}
