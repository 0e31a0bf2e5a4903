package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/fault"
)

var errTimeout = errors.New("timed out")

// execute calls the executor within the task's time limit.
func execute(ctx context.Context, executor Executor, a *Attempt) result {
	if a.Task.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.Task.Timeout, errTimeout)
		defer cancel()
	}
	r := callUser(ctx, "task", a.Task.ID, func() (result, error) {
		outcome, err := executor.Execute(ctx, *a)
		if err != nil {
			return result{}, err
		}
		output, err := compact(outcome.Output)
		if err != nil {
			return result{}, fmt.Errorf("the task's output is not JSON: %w", err)
		}
		return result{output: output}, nil
	})
	if r.err != nil && errors.Is(context.Cause(ctx), errTimeout) {
		r.err = fault.Errorf(fault.Code, "timed out after %s: %w", a.Task.Timeout, r.err)
	}
	return r
}

func checkpoint(ctx context.Context, f func(context.Context, []Task) (string, error), wave []Task) result {
	if f == nil {
		return result{}
	}
	return callUser(ctx, "Checkpoint", "", func() (result, error) {
		text, err := f(ctx, wave)
		return result{checkpoint: text}, err
	})
}

// callUser calls a user's code, unless ctx is done already, and sorts its error
// or panic into redos and the rest. self is the task that an empty redo names.
func callUser(ctx context.Context, what, self string, f func() (result, error)) (r result) {
	r.err = ctx.Err()
	if r.err != nil {
		return r
	}
	defer fault.Recover(&r.err, what)
	r, err := f()
	if err == nil {
		return r
	}
	r = result{}
	r.err = r.collect(err, self)
	if r.err != nil {
		// A nil pointer in an error panics here, and not in the scheduler.
		_ = r.err.Error()
	}
	return r
}

// collect moves the redos in err's tree to r, and returns what remains.
func (r *result) collect(err error, self string) error {
	if _, ok := errors.AsType[*Redo](err); !ok {
		return err
	}
	switch e := err.(type) { //nolint:errorlint // this is the walk of the tree
	case *Redo:
		redo := *e
		redo.Task = cmp.Or(redo.Task, self)
		redo.State, err = compact(e.State)
		if err != nil {
			return fmt.Errorf("the state in the redo of %q is not JSON: %w", redo.Task, err)
		}
		r.redos = append(r.redos, redo)
		return nil
	case interface{ Unwrap() []error }:
		var rest []error
		for _, part := range e.Unwrap() {
			rest = append(rest, r.collect(part, self))
		}
		return errors.Join(rest...)
	case interface{ Unwrap() error }:
		rest := r.collect(e.Unwrap(), self)
		if f, ok := e.(*fault.Error); ok {
			return fault.Wrap(f.Origin, rest)
		}
		return rest
	}
	return err
}

// validText makes s read the same after a trip through JSON.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
