package sandbox

import (
	"errors"
	"io"
	"os"
	"reflect"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
)

// maxPipe is the most that a pipe can hold unread.
const maxPipe = 1 << 20

// streams connect a command to its caller. Those of os/exec either wait for
// every process that holds a pipe, or drop output when the machine is slow.
type streams struct {
	stdin, stdout, stderr *os.File // the command's ends
	feed                  *os.File
	outputs               []*os.File
	copies                errgroup.Group
}

func (s *streams) open(c Command) (err error) {
	s.stdin, s.feed, err = os.Pipe()
	if err != nil {
		return err
	}
	if c.Stdin == nil {
		_ = s.feed.Close()
	} else {
		// Nobody waits for this: a Read cannot be interrupted. A command that
		// leaves its input unread has not failed.
		go func() {
			_, _ = io.Copy(s.feed, c.Stdin)
			_ = s.feed.Close()
		}()
	}
	s.stdout, err = s.output(c.Stdout)
	if err != nil {
		return err
	}
	// One pipe for both keeps their order.
	if reflect.ValueOf(c.Stdout).Comparable() && c.Stdout == c.Stderr {
		s.stderr = s.stdout
		return nil
	}
	s.stderr, err = s.output(c.Stderr)
	return err
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if to == nil {
		to = io.Discard
	}
	s.outputs = append(s.outputs, r)
	s.copies.Go(func() (err error) {
		defer r.Close()
		defer fault.Recover(&err, "the reader of a command's output")
		_, err = io.Copy(to, struct{ io.Reader }{r})
		if errors.Is(err, os.ErrDeadlineExceeded) {
			_, err = io.Copy(to, io.LimitReader(unread{r}, maxPipe))
		}
		return err
	})
	return w, nil
}

// unread reads what a pipe holds, and does not wait for more.
type unread struct{ pipe *os.File }

func (u unread) Read(p []byte) (n int, err error) {
	conn, err := u.pipe.SyscallConn()
	if err == nil {
		err = conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if err == nil && n <= 0 {
		return 0, io.EOF
	}
	return n, err
}

// started closes the ends that the command now has.
func (s *streams) started() {
	for _, f := range []*os.File{s.stdin, s.stdout, s.stderr} {
		_ = f.Close()
	}
}

// finish delivers all that was written so far, even if a process that got away
// still holds a pipe.
func (s *streams) finish() error {
	s.started()
	_ = s.feed.Close()
	for _, r := range s.outputs {
		_ = r.SetReadDeadline(time.Now()) // it is closed if its copy has ended
	}
	return s.copies.Wait()
}
