package temporal

import (
	"context"
	"sync"
)

// batcher moves commits with one git process at a time: those that are asked
// for meanwhile go together in the next. A commit is moved once for a run.
type batcher struct {
	move func(ctx context.Context, run string, commits ...string) error
	turn chan struct{}

	mu     sync.Mutex
	wanted map[commitOf]bool
	moved  map[commitOf]bool
}

type commitOf struct{ run, commit string }

// maxRemembered bounds a long-lived worker's memory. To forget costs one call.
const maxRemembered = 1 << 16

func newBatcher(move func(ctx context.Context, run string, commits ...string) error) *batcher {
	return &batcher{move: move, turn: make(chan struct{}, 1), wanted: map[commitOf]bool{}, moved: map[commitOf]bool{}}
}

func (b *batcher) do(ctx context.Context, run, commit string) error {
	own := commitOf{run, commit}
	if !b.want(own) {
		return nil
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !b.want(own) {
		return nil
	}
	commits := b.take(own)
	err := b.move(ctx, run, commits...)
	if err != nil && len(commits) > 1 {
		// Another job's commit may be at fault. Each of them will try for itself.
		commits = commits[:1]
		err = b.move(ctx, run, commit)
	}
	if err == nil {
		b.note(run, commits...)
	}
	return err
}

// want queues a commit, and reports false if it has been moved.
func (b *batcher) want(c commitOf) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.moved[c] {
		b.wanted[c] = true
	}
	return !b.moved[c]
}

// take returns own's commit, and after it the others that its run has queued.
func (b *batcher) take(own commitOf) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.wanted, own)
	commits := []string{own.commit}
	for c := range b.wanted {
		if c.run == own.run {
			commits = append(commits, c.commit)
			delete(b.wanted, c)
		}
	}
	return commits
}

// note says that commits need no moving.
func (b *batcher) note(run string, commits ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.moved) > maxRemembered {
		clear(b.moved)
	}
	for _, commit := range commits {
		b.moved[commitOf{run, commit}] = true
		delete(b.wanted, commitOf{run, commit})
	}
}
