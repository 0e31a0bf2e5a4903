package engine

import (
	"context"
	"sync"
)

// background owns the runs that start before a task asks for them. They end with
// their mission, and none records anything, so a kill loses only their time.
type background struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func newBackground(ctx context.Context) *background {
	b := &background{}
	b.ctx, b.stop = context.WithCancel(ctx)
	return b
}

// close stops the runs, and waits for them.
func (b *background) close() {
	b.stop()
	b.running.Wait()
}

// future is the result of work in the background.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func inBackground[T any](b *background, work func() (T, error)) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	b.running.Go(func() {
		defer close(f.done)
		f.value, f.err = work()
	})
	return f
}

func (f *future[T]) wait(ctx context.Context) (value T, err error) {
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

func (f *future[T]) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}
