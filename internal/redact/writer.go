package redact

import (
	"io"
	"sync"
)

// Writer masks secrets in one stream. It holds back only bytes that may be the
// beginning of a secret, so the stream must end with [Writer.Flush].
type Writer struct {
	r *Redactor
	w io.Writer

	mu      sync.Mutex
	held    []byte
	covered int // how many bytes of held a mask already stands for
	out     []byte
}

// Writer returns a writer that passes masked text on to w.
func (r *Redactor) Writer(w io.Writer) *Writer { return &Writer{r: r, w: w} }

func (w *Writer) Write(p []byte) (int, error) {
	if err := w.pass(p, true); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush writes what was held back.
func (w *Writer) Flush() error { return w.pass(nil, false) }

func (w *Writer) pass(p []byte, more bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if x := w.r.index.Load(); x != nil {
		p = w.mask(x, p, more)
	}
	if len(p) == 0 {
		return nil
	}
	_, err := w.w.Write(p)
	return err
}

// mask returns the text that is decided once p is added. Secrets that overlap
// share one mask, so that no part of either shows.
func (w *Writer) mask(x *index, p []byte, more bool) []byte {
	if len(w.held) > 0 {
		w.held = append(w.held, p...)
		p = w.held
	}
	out := w.out[:0]
	done := w.covered
	stop := x.scan(p, more, func(at int, pattern string) {
		if at >= done {
			out = append(append(out, p[done:at]...), Mask...)
		}
		done = max(done, at+len(pattern))
	})
	if done < stop {
		out = append(out, p[done:stop]...)
	}
	w.held = append(w.held[:0], p[stop:]...)
	w.covered = max(done-stop, 0)
	w.out = out
	return out
}
