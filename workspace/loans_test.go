package workspace_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

// sharing is a workspace whose callers all want one run of Setup.
type sharing struct {
	t    *testing.T
	w    *workspace.Workspace
	base string
}

func newSharing(t *testing.T) sharing {
	w, base := start(t, gittest.New(t, files{"a": "1", ".gitignore": "deps"}))
	return sharing{t, w, base}
}

func toRun(use string) workspace.AcquireOptions {
	return workspace.AcquireOptions{Pool: "proof", Stamp: "v1", Occasion: "now", Clean: true, Use: use}
}

func (s sharing) acquire(opts workspace.AcquireOptions) *workspace.Checkout {
	c, err := s.w.AcquireWith(s.t.Context(), s.base, opts)
	assert.NoError(s.t, err)
	return c
}

// queue starts n callers, and returns when they all wait.
func (s sharing) queue(n int) <-chan *workspace.Checkout {
	lent := make(chan *workspace.Checkout, n)
	for range n {
		go func() { lent <- s.acquire(toRun("waiter")) }()
	}
	require.Eventually(s.t, func() bool { return s.w.Waiting() == n }, time.Minute, time.Millisecond)
	return lent
}

func (s sharing) setUp(c *workspace.Checkout, takes time.Duration) {
	require.True(s.t, c.NeedsSetup())
	sh(s.t, c.Dir, "touch deps")
	c.Pass(takes)
	require.NoError(s.t, c.SetupDone(s.t.Context(), nil))
}

// release gives a checkout back, and reports whether its user had to run Setup.
func (s sharing) release(c *workspace.Checkout) (neededSetup bool) {
	neededSetup = c.NeedsSetup()
	require.NoError(s.t, c.Release())
	return neededSetup
}

func TestCallersAtOneMomentShareASetup(t *testing.T) {
	s := newSharing(t)
	first := s.acquire(toRun("first"))
	lent := s.queue(5)
	s.setUp(first, time.Hour)
	s.release(first)

	other := toRun("other")
	other.Occasion = "another"
	stranger := s.acquire(other)
	assert.NotEqual(t, first.Dir, stranger.Dir)
	s.release(stranger)

	for range 5 {
		c := <-lent
		assert.Equal(t, "a\ndeps\n", sh(t, c.Dir, "ls; touch left"))
		assert.True(t, c.IsClean())
		assert.False(t, s.release(c))
	}
}

func TestNobodyWaitsLongerThanASetup(t *testing.T) {
	s := newSharing(t)
	first := s.acquire(toRun("endless"))
	defer s.release(first)
	lent := s.queue(3)
	s.setUp(first, 0)
	for range 3 {
		c := <-lent
		defer s.release(c)
		assert.True(t, c.NeedsSetup())
	}
}

func TestNobodyWaitsInVain(t *testing.T) {
	for name, hold := range map[string]func(sharing) *workspace.Checkout{
		"for a caller that names no use": func(s sharing) *workspace.Checkout { return s.acquire(toRun("")) },
		"for another pool": func(s sharing) *workspace.Checkout {
			opts := toRun("x")
			opts.Pool = "work"
			return s.acquire(opts)
		},
		"for work that has outlasted a setup": func(s sharing) *workspace.Checkout {
			c := s.acquire(toRun("slow"))
			s.setUp(c, time.Hour)
			c.Pass(2 * time.Hour)
			return c
		},
		"for work that did so before": func(s sharing) *workspace.Checkout {
			c := s.acquire(toRun("slow"))
			s.setUp(c, time.Hour)
			c.Pass(2 * time.Hour)
			s.release(c)
			return s.acquire(toRun("slow"))
		},
		"for a checkout that is not clean": func(s sharing) *workspace.Checkout {
			opts := toRun("x")
			opts.Occasion = "earlier"
			c := s.acquire(opts)
			s.setUp(c, time.Hour)
			s.release(c)
			opts = toRun("x")
			opts.Clean = false
			return s.acquire(opts)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSharing(t)
			defer s.release(hold(s))
			assert.True(t, s.release(s.acquire(toRun("quick"))))
		})
	}
}

func TestAFailedSetupFreesAllWhoWaited(t *testing.T) {
	s := newSharing(t)
	first := s.acquire(toRun("first"))
	lent := s.queue(3)
	s.release(first)
	for range 3 {
		c := <-lent
		defer s.release(c)
		assert.True(t, c.NeedsSetup())
	}
}

func TestAWaitForASetupEndsWithItsContext(t *testing.T) {
	s := newSharing(t)
	defer s.release(s.acquire(toRun("first")))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := s.w.AcquireWith(ctx, s.base, toRun("second"))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Zero(t, s.w.Waiting())
}

func TestTheLastTwoRunsOfSetupAreKept(t *testing.T) {
	for size, want := range map[int]string{1: "abacbc", 2: "abcb", 256: "abc"} {
		w := openWith(t, workspace.Config{Repo: gittest.New(t, files{"a": "1"}).Dir, MaxCheckouts: size})
		s := sharing{t, w, fetch(t, w)}
		setUpFor := func(occasions string) (ran string, dirs map[string]bool) {
			dirs = map[string]bool{}
			for _, occasion := range occasions {
				opts := toRun("x")
				opts.Occasion = string(occasion)
				opts.Keep = true
				c := s.acquire(opts)
				if c.NeedsSetup() {
					s.setUp(c, 0)
					ran += opts.Occasion
				}
				dirs[c.Dir] = true
				s.release(c)
			}
			return ran, dirs
		}
		ran, _ := setUpFor("abacbc")
		assert.Equal(t, want, ran)
		_, dirs := setUpFor("defgh")
		assert.Len(t, dirs, min(size, 3))
	}
}

func TestQuickJobsTakeTurnsInPlaceOfMakingCheckouts(t *testing.T) {
	s := newSharing(t)
	opts := workspace.AcquireOptions{Pool: "work", Use: "quick"}
	first := s.acquire(opts)
	s.w.SetMakeTime(time.Hour)
	lent := make(chan *workspace.Checkout, 3)
	for range 3 {
		go func() { lent <- s.acquire(opts) }()
	}
	require.Eventually(t, func() bool { return s.w.Waiting() == 3 }, time.Minute, time.Millisecond)
	s.release(first)
	for range 3 {
		c := <-lent
		assert.Equal(t, first.Dir, c.Dir)
		s.release(c)
	}
	slow := s.acquire(opts)
	defer s.release(slow)
	slow.Pass(2 * time.Hour)
	other := s.acquire(opts)
	assert.NotEqual(t, slow.Dir, other.Dir)
	s.release(other)
}

func TestOneCopyOfALargeSetupOutlastsTheWorkspace(t *testing.T) {
	s := newSharing(t)
	var lent []*workspace.Checkout
	for _, pool := range []string{"proof", "proof", "proof", "work", "work"} {
		c := s.acquire(workspace.AcquireOptions{Pool: pool, Stamp: "v1", Occasion: "now", Mounted: true, Keep: pool == "proof"})
		if c.NeedsSetup() {
			sh(t, c.Dir, "truncate -s 21M deps")
			require.NoError(t, c.SetupDone(t.Context(), nil))
		}
		require.FileExists(t, c.Dir+"/deps")
		lent = append(lent, c)
	}
	for _, c := range lent {
		s.release(c)
	}
	require.NoError(t, s.w.Close())
	var left []string
	for _, c := range lent {
		left = append(left, sh(t, c.Dir, "ls"))
	}
	assert.Equal(t, []string{"a\ndeps\n", "a\n", "a\n", "a\n", "a\n"}, left)
}
