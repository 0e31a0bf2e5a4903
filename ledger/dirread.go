package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

const (
	firstChunk = 4 << 10
	maxChunk   = 256 << 10
)

// readLog yields the records above after. It takes no lock: it first finds the
// last newline, and writers leave all before that alone.
func readLog(ctx context.Context, f file, start Head, after uint64, yield func(Record, error) bool) error {
	end, err := settledEnd(f)
	if err != nil {
		return err
	}
	from := int64(0)
	prev := start
	if after > 0 {
		last, err := lastRecord(f, start, end)
		if err != nil || last.Seq <= after {
			return err
		}
		from, err = afterNewline(f, end, last.Seq-after+1)
		if err != nil {
			return err
		}
		prev, err = headAt(f, start, from)
		if err != nil {
			return err
		}
		if prev.Seq != after {
			return fmt.Errorf("%w: records between %d and %d are missing or repeated", ErrCorrupt, after, last.Seq)
		}
	}
	return scan(ctx, io.NewSectionReader(f, from, end-from), prev, yield)
}

// scan yields the records of whole lines. Their Data points into the chunk that
// was read, so a chunk is never reused.
func scan(ctx context.Context, lines *io.SectionReader, prev Head, yield func(Record, error) bool) error {
	c := newChain()
	var chunk []byte
	for left := lines.Size(); left > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		more := min(left, int64(max(maxChunk, len(chunk))))
		grown := make([]byte, int64(len(chunk))+more)
		if _, err := io.ReadFull(lines, grown[copy(grown, chunk):]); err != nil {
			return err
		}
		chunk = grown
		left -= more
		for {
			n := bytes.IndexByte(chunk, '\n') + 1
			if n == 0 {
				break
			}
			r, err := c.next(prev, chunk[:n])
			if err != nil {
				return fmt.Errorf("line %d: %w", prev.Seq+1, err)
			}
			if !yield(r, nil) {
				return nil
			}
			prev = r.Head()
			chunk = chunk[n:]
		}
	}
	return nil
}

// settledEnd is wholeLines for a reader, under whom a writer may be replacing a
// torn line. That shows as damage or an early end, and is gone on a second look.
func settledEnd(f file) (end int64, err error) {
	for range 3 {
		var size int64
		size, err = f.Size()
		if err != nil {
			break
		}
		end, err = wholeLines(f, size)
		if !errors.Is(err, ErrCorrupt) && !errors.Is(err, io.EOF) {
			break
		}
	}
	return end, err
}

// wholeLines returns where the last whole line ends.
func wholeLines(f io.ReaderAt, size int64) (int64, error) {
	end, err := afterNewline(f, size, 1)
	if err != nil || end == size {
		return end, err
	}
	rest, err := readRange(f, end, size)
	if err != nil {
		return 0, err
	}
	return end, checkTorn(rest)
}

// lastRecord returns the head at end, verified against the line before it.
func lastRecord(f io.ReaderAt, start Head, end int64) (Head, error) {
	if end == 0 {
		return start, nil
	}
	line, err := lineBefore(f, end)
	if err != nil {
		return Head{}, err
	}
	prev, err := headAt(f, start, end-int64(len(line)))
	if err != nil {
		return Head{}, err
	}
	r, err := newChain().next(prev, line)
	return r.Head(), err
}

// headAt returns the head that the line which ends at end claims to be.
func headAt(f io.ReaderAt, start Head, end int64) (Head, error) {
	if end == 0 {
		return start, nil
	}
	line, err := lineBefore(f, end)
	if err != nil {
		return Head{}, err
	}
	r, err := newChain().parse(line)
	return r.Head(), err
}

func lineBefore(f io.ReaderAt, end int64) ([]byte, error) {
	from, err := afterNewline(f, end-1, 1)
	if err != nil {
		return nil, err
	}
	return readRange(f, from, end)
}

// afterNewline returns the offset that follows the n-th newline, counting back
// from end, or 0 if there are fewer.
func afterNewline(f io.ReaderAt, end int64, n uint64) (int64, error) {
	for step := int64(firstChunk); end > 0; step = min(2*step, maxChunk) {
		from := max(end-step, 0)
		chunk, err := readRange(f, from, end)
		if err != nil {
			return 0, err
		}
		if count := uint64(bytes.Count(chunk, []byte("\n"))); count < n {
			n -= count
			end = from
			continue
		}
		for ; n > 0; n-- {
			chunk = chunk[:bytes.LastIndexByte(chunk, '\n')]
		}
		return from + int64(len(chunk)) + 1, nil
	}
	return 0, nil
}

func readRange(f io.ReaderAt, from, to int64) ([]byte, error) {
	buf := make([]byte, to-from)
	_, err := f.ReadAt(buf, from)
	return buf, err
}
