package reliability

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// aims says, for each phase, how many kills are aimed at it, at what share of
// its steps, and the longest delay after the step.
type aims map[phase]struct {
	kills int
	odds  float64
	delay time.Duration
}

// playSeeds plays a story with one seed after another, until there have been enough kills.
func playSeeds(t *testing.T, at aims, enough int, story func(t *testing.T, seed uint64) (kills []phase)) {
	var mu sync.Mutex
	byPhase, total, missions := map[phase]int{}, 0, uint64(0)
	play := func(seed uint64) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			kills := story(t, seed)
			mu.Lock()
			defer mu.Unlock()
			for _, p := range kills {
				byPhase[p]++
				total++
			}
		})
	}
	if seed, set := onlySeed(t); set {
		play(seed)
		return
	}
	next := func() (seed uint64, more bool) {
		mu.Lock()
		defer mu.Unlock()
		if more = total < enough && !t.Failed(); more {
			missions++
		}
		return missions, more
	}
	var players sync.WaitGroup
	for range testenv.Size(2, 4) {
		players.Go(func() {
			for seed, more := next(); more; seed, more = next() {
				play(seed)
			}
		})
	}
	players.Wait()
	t.Logf("%d kills in %d missions: %v", total, missions, byPhase)
	for p := range at {
		assert.GreaterOrEqual(t, byPhase[p], testenv.Size(0, 10), "kills in %s", p)
	}
}

// killer runs the real program on one state dir, and kills it.
type killer struct {
	t     *testing.T
	cfg   mission.Config
	rand  *rand.Rand
	watch *watcher
	aims  aims
	left  map[phase]int
	kills []phase
}

func newKiller(t *testing.T, cfg mission.Config, seed uint64) *killer {
	return &killer{t: t, cfg: cfg, rand: rand.New(rand.NewPCG(seed, 0)), watch: newWatcher(t, cfg.StateDir)}
}

// aimAt sets the kills that the launches from now on share.
func (k *killer) aimAt(at aims) {
	k.aims = at
	k.left = map[phase]int{}
	for p, aim := range at {
		k.left[p] = aim.kills
	}
}

// launch runs the program until it ends or is killed. Half of the kills spare
// its children, which may then race with the resume.
func (k *killer) launch(args ...string) (stdout []byte, killed bool) {
	t, w := k.t, k.watch
	out, err := os.Create(filepath.Join(t.TempDir(), "out")) // not a pipe, which an orphan could hold open
	require.NoError(t, err)
	defer out.Close()
	cmd := command(t, k.cfg, args...)
	cmd.Stdout = out
	w.phase = resuming
	if args[0] == "propose" {
		w.phase = proposing
	}
	require.NoError(t, w.notices.SetReadDeadline(time.Time{}))
	require.NoError(t, cmd.Start())
	var process errgroup.Group
	process.Go(func() error {
		_ = cmd.Wait() // its output says how it ended
		return w.notices.SetReadDeadline(time.Now())
	})
	for buf := make([]byte, 4096); ; {
		if _, err := w.notices.Read(buf); err != nil {
			break
		}
		steps := w.catchUp(t)
		if i := slices.IndexFunc(steps, func(p phase) bool { return k.left[p] > 0 && k.rand.Float64() < k.aims[p].odds }); i >= 0 {
			k.left[steps[i]]--
			delay := syscall.NsecToTimespec(int64(math.Pow(k.rand.Float64(), 3) * float64(k.aims[steps[i]].delay)))
			_ = syscall.Nanosleep(&delay, nil) // time.Sleep takes a millisecond at least
			if k.rand.IntN(2) == 0 {
				killDescendants(cmd.Process)
			}
			_ = cmd.Process.Kill() // it may have ended
			break
		}
	}
	require.NoError(t, process.Wait())
	w.catchUp(t)
	if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
		k.kills = append(k.kills, w.phase)
		return nil, true
	}
	stdout, err = os.ReadFile(out.Name())
	require.NoError(t, err)
	return stdout, false
}

// killDescendants ends all that p has started, as the end of a container does.
// p is stopped first, so that it cannot see them go, nor free their ids.
func killDescendants(p *os.Process) {
	if p.Signal(syscall.SIGSTOP) != nil {
		return
	}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Pid))
	for _, list := range lists {
		ids, _ := os.ReadFile(list) // the thread may have ended
		for id := range strings.FieldsSeq(string(ids)) {
			pid, _ := strconv.Atoi(id)
			if child, err := os.FindProcess(pid); err == nil {
				killDescendants(child)
				_ = child.Kill()
				_ = child.Release()
			}
		}
	}
}
