package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/rmtree"
	"github.com/muster/muster/mission"
)

// userRepo is a repository that the user names, with the commands that go with it.
type userRepo struct {
	path, test string
	setup      []string
	// edit is a unit's work. It has the unit's name in $unit, and the run's in $run.
	edit string
}

const (
	repoParallel = 4
	defaultEdit  = `echo "$run" >"$unit.txt"`
)

// plainScript is what a person would write in place of Muster. Its arguments are
// the setup, the test, and the work of each unit.
const plainScript = `export setup=$1 test=$2 CI=true; shift 2
unit() {
	local dir=../plain/$1/repo
	flock ../plain.lock git worktree add -q --detach $dir HEAD
	(cd $dir; bash -ec "$setup"; bash -ec "$2"; git add -A; git commit -qm "Unit $1"; bash -ec "$test"; git rev-parse HEAD >../commit)
	flock ../plain.lock git worktree remove --force $dir
}
export -f unit
for ((i = 1; i <= $#; i++)); do printf '%s\0' $i "${!i}"; done | xargs -0 -n 2 -P "$parallel" bash -ec 'unit "$@"' bash
git worktree add -q -b "$branch" ../plain/merged/repo HEAD
(
	cd ../plain/merged/repo
	bash -ec "$setup"
	for ((i = 1; i <= $#; i++)); do git cherry-pick "$(<../../$i/commit)"; bash -ec "$test"; done
)
git worktree remove --force ../plain/merged/repo`

// repoTrial is the missions of one size on a [userRepo].
type repoTrial struct {
	userRepo
	units         int
	setups, tests *tally
}

// repoCost is what one mission took.
type repoCost struct{ seconds, setups, tests, disk float64 }

// runRepo prints a table of missions on the repository, beside the plain script.
func (b *bench) runRepo(ctx context.Context, r userRepo) (err error) {
	if r.test == "" {
		return errors.New("-repo needs -test, the command that runs its suite")
	}
	defer func() { err = errors.Join(err, b.cleanUp()) }()
	t := repoTrial{userRepo: r}
	t.path, err = filepath.Abs(r.path)
	if err == nil {
		t.setups, err = b.newTally()
	}
	if err == nil {
		t.tests, err = b.newTally()
	}
	if err != nil {
		return err
	}
	fmt.Print("| units | run | by | time | runs of setup | runs of the tests | peak disk |\n|--:|---|---|--:|--:|--:|--:|\n")
	for _, t.units = range []int{1, b.size(2, 16)} {
		if err := t.compare(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// compare prints the medians of a first and a second run, in each way.
func (t repoTrial) compare(ctx context.Context, b *bench) error {
	ways := []repoWay{{"Muster", t.withMuster}, {"plain script", t.plainly}}
	costs := map[[2]string][]repoCost{}
	for range b.rounds() {
		for _, way := range ways {
			both, err := t.twice(ctx, b.root, way)
			if err != nil {
				return fmt.Errorf("%s, with %d units: %w", way.name, t.units, err)
			}
			for i, run := range repoRuns {
				key := [2]string{run, way.name}
				costs[key] = append(costs[key], both[i])
			}
		}
	}
	for _, run := range repoRuns {
		for _, way := range ways {
			of := func(field func(repoCost) float64) float64 {
				var samples []float64
				for _, c := range costs[[2]string{run, way.name}] {
					samples = append(samples, field(c))
				}
				slices.Sort(samples)
				return samples[len(samples)/2]
			}
			fmt.Printf("| %d | %s | %s | %s | %s | %s | %s |\n", t.units, run, way.name,
				seconds(of(func(c repoCost) float64 { return c.seconds })), runs(of(func(c repoCost) float64 { return c.setups })),
				runs(of(func(c repoCost) float64 { return c.tests })), mebibytes(of(func(c repoCost) float64 { return c.disk })))
		}
	}
	return nil
}

var repoRuns = []string{"first", "second"}

// repoWay delivers a commit for each of edits, and returns their branch.
type repoWay struct {
	name    string
	deliver func(ctx context.Context, p project, run string, edits []string) (branch string, err error)
}

// twice runs two missions on a new clone. The first has no cache of any kind.
func (t repoTrial) twice(ctx context.Context, parent string, way repoWay) (costs []repoCost, err error) {
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rmtree.Remove(dir)) }()
	p := project(dir)
	if _, err := command(ctx, dir, "bash", "-ec", `git clone -q --no-hardlinks -- "$0" repo; mkdir home tmp; cd repo; git checkout -q -B main
		git config user.name Bench; git config user.email bench@example.com`, t.path); err != nil {
		return nil, err
	}
	clone := diskUse(dir)
	for _, run := range repoRuns {
		var edits []string
		for i := range t.units {
			edits = append(edits, fmt.Sprintf("unit=unit_%d run=%s\n%s", i, run, t.edit))
		}
		var branch string
		began := time.Now()
		peak := watchDisk(dir)
		took, err := timed(func() (err error) {
			branch, err = way.deliver(ctx, p, run, edits)
			return err
		})
		costs = append(costs, repoCost{took, t.setups.between(began, time.Now()), t.tests.between(began, time.Now()), peak() - clone})
		if err == nil {
			err = p.landed(ctx, branch, t.units)
		}
		if err != nil {
			return nil, err
		}
	}
	return costs, nil
}

// setupCommands has the first of them counted.
func (t repoTrial) setupCommands() []string {
	if len(t.setup) == 0 {
		return nil
	}
	return append([]string{t.setups.counted(t.setup[0])}, t.setup[1:]...)
}

func (t repoTrial) withMuster(ctx context.Context, p project, _ string, edits []string) (string, error) {
	plan := mission.Options{Setup: t.setupCommands(), ProofAccess: mission.Access{Network: true}}
	for i, edit := range edits {
		plan.Units = append(plan.Units, mission.Unit{ID: fmt.Sprint("unit-", i), Command: edit, Proofs: []string{t.tests.counted(t.test)}})
	}
	cfg := p.config()
	cfg.Env = p.newUserEnv()
	cfg.Parallel = repoParallel
	report, err := mission.Run(ctx, cfg, plan.Plan())
	return report.Branch, err
}

func (t repoTrial) plainly(ctx context.Context, p project, run string, edits []string) (string, error) {
	args := slices.Concat([]string{"-i"}, p.newUserEnv(),
		[]string{"branch=" + run, "parallel=" + strconv.Itoa(repoParallel), "JAVA_TOOL_OPTIONS=-Duser.home=" + p.path("home")},
		[]string{"bash", "-ec", plainScript, "bash", strings.Join(t.setupCommands(), "\n"), t.tests.counted(t.test)}, edits)
	_, err := command(ctx, p.path("repo"), "env", args...)
	return run, err
}

// newUserEnv is this process's environment, with a home folder in the project. So the
// caches of the toolchains start empty, and count as the project's disk.
func (p project) newUserEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return strings.Contains(strings.ToUpper(name), "CACHE") || strings.HasPrefix(name, "XDG_") ||
			slices.Contains([]string{"HOME", "TMPDIR", "GOPATH", "CARGO_HOME", "CARGO_TARGET_DIR"}, name)
	})
	// These hold toolchains, which stay where they are.
	for name, folder := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		if os.Getenv(name) == "" {
			env = append(env, name+"="+filepath.Join(os.Getenv("HOME"), folder))
		}
	}
	return append(env, "HOME="+p.path("home"), "TMPDIR="+p.path("tmp"))
}
