package odb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
)

// ErrMissing means that the store has no such object.
var ErrMissing = errors.New("not in the local store")

// reader is a `git cat-file --batch`, which ends when its input does.
type reader struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// Read gives an object's content to use, which must not read from db itself.
func (db *DB) Read(ctx context.Context, id ID, use func(kind string, size int64, content io.Reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r, open := <-db.readers
	if !open {
		return errors.New("the workspace is closed")
	}
	defer func() { db.readers <- r }()

	header, err := r.ask(id)
	if err != nil { // not started, or it died while idle
		r.stop()
		r, err = db.start()
		if err != nil {
			return fmt.Errorf("start git cat-file: %w", err)
		}
		header, err = r.ask(id)
		if err != nil {
			return fmt.Errorf("read object %s from %s: %w", id, db.dir, err)
		}
	}
	kind, size, err := parseHeader(header)
	if err != nil {
		return fmt.Errorf("object %s: %w", id, err)
	}
	content := &io.LimitedReader{R: r.out, N: size}
	err = use(kind, size, content)
	// Starting again is quicker than skipping much.
	if content.N < 1<<20 {
		if _, skipErr := r.out.Discard(int(content.N) + 1); skipErr == nil {
			return err
		}
		err = errors.Join(err, fmt.Errorf("object %s in %s is cut short", id, db.dir))
	}
	r.stop()
	r = nil
	return err
}

func parseHeader(line string) (kind string, size int64, err error) {
	fields := strings.Fields(line)
	if len(fields) == 2 && fields[1] == "missing" {
		return "", 0, ErrMissing
	}
	if len(fields) == 3 {
		if size, err := strconv.ParseInt(fields[2], 10, 64); err == nil && size >= 0 {
			return fields[1], size, nil
		}
	}
	return "", 0, fmt.Errorf("git cat-file answered %.100q", line)
}

func (db *DB) start() (*reader, error) {
	cmd := db.git.Command(context.Background(), "cat-file", "--batch")
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &reader{cmd, in, bufio.NewReaderSize(out, 64<<10)}, nil
}

func (r *reader) ask(id ID) (string, error) {
	if r == nil {
		return "", io.ErrClosedPipe
	}
	if _, err := io.WriteString(r.in, id.String()+"\n"); err != nil {
		return "", err
	}
	return r.out.ReadString('\n')
}

func (r *reader) stop() {
	if r != nil {
		_ = r.cmd.Process.Kill() // it only reads
		_ = r.cmd.Wait()
	}
}
