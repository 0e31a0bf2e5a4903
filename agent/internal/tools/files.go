package tools

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

const (
	maxFileBytes = 16 << 20
	maxLineBytes = 2000
	// sniffBytes is how far git, too, looks for the NUL that marks a binary file.
	sniffBytes = 8000
)

var errNoFile = errors.New("does not exist")

// local returns a model's path relative to the checkout. The root enforces the
// boundary; this only words the plain case well.
func (b *Box) local(path string) (string, error) {
	rel := filepath.Clean(path)
	for _, dir := range []string{b.cfg.Dir, b.cfg.ShellDir} {
		if r, err := filepath.Rel(dir, rel); err == nil && filepath.IsAbs(rel) && filepath.IsLocal(r) {
			rel = r
		}
	}
	if !filepath.IsLocal(rel) {
		return "", fmt.Errorf("%s is outside the checkout; give a path relative to its root", path)
	}
	return rel, nil
}

// open opens a regular file. Without O_NONBLOCK, opening a FIFO would wait for ever.
func (b *Box) open(path string, flag int) (*os.File, fs.FileInfo, error) {
	rel, err := b.local(path)
	if err != nil {
		return nil, nil, err
	}
	f, err := b.root.OpenFile(rel, flag|syscall.O_NONBLOCK, 0o666)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%s %w; use list to find the file", path, errNoFile)
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// load returns a text file's content, not yet redacted.
func (b *Box) load(path string) (string, error) {
	f, info, err := b.open(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info.Size() > maxFileBytes {
		return "", fmt.Errorf("%s is larger than %d MiB; use bash to work on a part of it", path, maxFileBytes>>20)
	}
	head := make([]byte, min(info.Size(), sniffBytes))
	if _, err := io.ReadFull(f, head); err != nil {
		return "", err
	}
	if isUTF16(string(head)) {
		return "", fmt.Errorf("%s starts as UTF-16 does; use bash to read or change it, with iconv to UTF-8 and back", path)
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return "", fmt.Errorf("%s is a binary file of %d bytes; use bash to read, change or remove it", path, info.Size())
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	text.Write(head)
	if rest := info.Size() - int64(len(head)); rest > 0 {
		_, err = io.CopyN(&text, f, rest)
	}
	return text.String(), err
}

// store writes in place, which keeps a file's mode and its links.
func (b *Box) store(path, content string) error {
	rel, err := b.local(path)
	if err != nil {
		return err
	}
	if err := b.root.MkdirAll(filepath.Dir(rel), 0o777); err != nil {
		return diskError(err)
	}
	f, _, err := b.open(rel, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return diskError(err)
	}
	_, err = f.WriteString(content)
	return diskError(errors.Join(err, f.Close()))
}

// diskError keeps a full or failing disk from being blamed on the model.
func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EIO) {
		return fatal{err}
	}
	return err
}

// shown returns a line as the model sees it.
func shown(line string, limit int) string {
	line = strings.TrimPrefix(strings.TrimRight(line, "\r\n"), bom)
	if len(line) > limit {
		for back := 1; back < utf8.UTFMax && !utf8.RuneStart(line[limit]); back++ {
			limit--
		}
		line = fmt.Sprintf("%s [%d more bytes]", line[:limit], len(line)-limit)
	}
	return strings.ToValidUTF8(line, replacement)
}

type readArgs struct {
	Path   string `json:"path" jsonschema:"relative to the root of the checkout"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line to show, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many lines to show"`
}

func (a readArgs) String() string { return a.Path }

func (b *Box) read(_ context.Context, a readArgs) (string, error) {
	content, err := b.load(a.Path)
	if err != nil {
		return "", err
	}
	if content == "" {
		return "[the file is empty]", nil
	}
	text := numbered(b.cfg.Recorder.Redact(content), a.Offset, a.Limit, b.cfg.MaxOutput)
	if strings.Contains(text, replacement) && !utf8.ValidString(content) {
		text += "[" + replacement + " stands for bytes that are not UTF-8; only bash can change or copy them]\n"
	}
	return text, nil
}

// numbered shows count lines of text from line first, in about limit bytes.
// A count of zero means all.
func numbered(text string, first, count, limit int) string {
	first = max(first, 1)
	var out strings.Builder
	total := 0
	last := 0
	for line := range strings.Lines(text) {
		total++
		if total >= first && out.Len() < limit && (count <= 0 || total-first < count) {
			fmt.Fprintf(&out, "%d\t%s\n", total, shown(line, maxLineBytes))
			last = total
		}
	}
	switch {
	case last == 0:
		return fmt.Sprintf("[the file has only %d lines]", total)
	case last < total:
		fmt.Fprintf(&out, "[the file has %d lines; read on from offset %d]\n", total, last+1)
	}
	return out.String()
}

type writeArgs struct {
	Path    string `json:"path" jsonschema:"relative to the root of the checkout"`
	Content string `json:"content"`
}

func (a writeArgs) String() string { return a.Path }

func (b *Box) write(_ context.Context, a writeArgs) (string, error) {
	old, err := b.load(a.Path)
	if err != nil && !errors.Is(err, errNoFile) {
		return "", diskError(err)
	}
	if err := b.checkReplace(a.Path, old, old, a.Content); err != nil {
		return "", err
	}
	hadMark, old := splitBOM(old)
	mark, text := splitBOM(a.Content)
	a.Content = cmp.Or(hadMark, mark) + withLineEnds(text, old)
	if err := b.store(a.Path, a.Content); err != nil {
		return "", err
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(a.Content), a.Path), nil
}
