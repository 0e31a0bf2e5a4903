package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/mission"
)

// maxGrowth is how much more time and memory ten times the size may take.
const maxGrowth = 12

// series is one kind of work at sizes that grow tenfold. Each runs once, in a
// new project and a process of its own.
type series struct {
	name, title string
	// from and to are the sizes; -huge goes ten times further if huge is set.
	from, to int
	huge     bool
	run      func(ctx context.Context, b *bench, dir string, n int) (usage, error)
}

var scaleSet = []series{
	{"wide", "independent units, Go API", 10, 1000, true, viaAPI("wide")},
	{"deep", "units in a chain, Go API", 10, 1000, true, viaAPI("deep")},
	{"diamonds", "units in diamonds, Go API", 10, 1000, true, viaAPI("diamonds")},
	{"yaml", "units in diamonds, `muster run` with a YAML plan", 10, 1000, false, viaCLI("plan.yaml")},
	{"go", "units in diamonds, `muster run` with a built Go plan", 10, 100, true, viaCLI("plan.go")},
	{"dry-run", "units in a YAML plan, `muster run --dry-run`", 1000, 100_000, false, dryRun},
	{"binary", "MiB in a new binary file", 20, 200, false, viaAPI("binary")},
	{"history", "commits of history, under two units", 10_000, 100_000, false, longHistory},
	{"questions", "`h.Agent` calls", 1000, 10_000, false, viaAPI("questions")},
	{"parked", "units parked, one approved, and a resume", 100, 1000, true, viaAPI("parked")},
	{"runs", "old runs of an empty plan, then `muster run`, `status` and `runs`", 100, 1000, false, oldRuns},
}

// scaleFiles is the size of the repository. Units past it add files.
const scaleFiles = 100

// runScale prints a table of the chosen series.
func (b *bench) runScale(ctx context.Context, chosen []string) error {
	heading := "| work | size | time | CPU time | peak memory | growth of each |\n|---|--:|--:|--:|--:|---|\n"
	for _, s := range scaleSet {
		if !slices.Contains(chosen, "scale") && !slices.Contains(chosen, "scale/"+s.name) {
			continue
		}
		fmt.Print(heading)
		heading = ""
		if b.huge && s.huge {
			s.to *= 10
		}
		var last usage
		for n := b.size(2, s.from); n <= b.size(2, s.to); n *= 10 {
			dir, err := os.MkdirTemp(b.root, "")
			if err != nil {
				return err
			}
			used, err := s.run(ctx, b, dir, n)
			if err != nil {
				return fmt.Errorf("%s at %d: %w", s.name, n, err)
			}
			fmt.Printf("| %s | %d | %s | %s | %s | %s |\n", s.title, n, seconds(used.wall), seconds(used.cpu), mebibytes(used.memory), growth(last, used))
			s.title = ""
			last = used
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}

func growth(from, to usage) string {
	if from == (usage{}) {
		return ""
	}
	text := fmt.Sprintf("%.1f, %.1f, %.1f", to.wall/from.wall, to.cpu/from.cpu, to.memory/from.memory)
	if max(to.wall/from.wall, to.memory/from.memory) > maxGrowth {
		text += ": **missed**"
	}
	return text
}

func viaAPI(workload string) func(context.Context, *bench, string, int) (usage, error) {
	return func(ctx context.Context, _ *bench, dir string, n int) (usage, error) {
		p, err := newProject(ctx, dir, scaleFiles, 1)
		if err != nil {
			return usage{}, err
		}
		return inChild(ctx, p, workload, n)
	}
}

func longHistory(ctx context.Context, _ *bench, dir string, commits int) (usage, error) {
	p, err := newProject(ctx, dir, scaleFiles, commits)
	if err != nil {
		return usage{}, err
	}
	return inChild(ctx, p, "deep", 2)
}

// goPlan is the source of a plan that runs the options in units.json.
const goPlan = `package main

import (
	_ "embed"
	"encoding/json"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/cli"
)

//go:embed units.json
var units []byte

func main() {
	var opts mission.Options
	if err := json.Unmarshal(units, &opts.Units); err != nil {
		panic(err)
	}
	cli.Main(opts.Plan())
}
`

// planned returns a project with n units in both plan.yaml and plan.go.
func planned(ctx context.Context, b *bench, dir string, n int) (p project, muster string, err error) {
	p, err = newProject(ctx, dir, scaleFiles, 1)
	if err != nil {
		return "", "", err
	}
	units := graph(diamonds).units(n)
	data, err := json.Marshal(units)
	if err != nil {
		return "", "", err
	}
	for name, data := range map[string][]byte{"units.json": data, "plan.go": []byte(goPlan)} {
		if err := os.WriteFile(p.path(name), data, 0o600); err != nil {
			return "", "", err
		}
	}
	if err := p.writeYAML(units); err != nil {
		return "", "", err
	}
	muster, err = b.muster(ctx)
	return p, muster, err
}

func viaCLI(plan string) func(context.Context, *bench, string, int) (usage, error) {
	return func(ctx context.Context, b *bench, dir string, n int) (usage, error) {
		p, muster, err := planned(ctx, b, dir, n)
		if err == nil { // this builds a Go plan
			_, err = command(ctx, dir, muster, runArgs(plan, "--dry-run")...)
		}
		if err != nil {
			return usage{}, err
		}
		used, out, err := measure(ctx, p, muster, runArgs(plan, "--json")...)
		var report mission.Report
		if err == nil {
			err = json.Unmarshal(out, &report)
		}
		if err != nil {
			return usage{}, err
		}
		return used, p.landed(ctx, report.Branch, n)
	}
}

func dryRun(ctx context.Context, b *bench, dir string, n int) (usage, error) {
	p, muster, err := planned(ctx, b, dir, n)
	if err != nil {
		return usage{}, err
	}
	used, _, err := measure(ctx, p, muster, runArgs("plan.yaml", "--dry-run")...)
	return used, err
}

func oldRuns(ctx context.Context, b *bench, dir string, n int) (usage, error) {
	p, muster, err := planned(ctx, b, dir, 1)
	if err == nil {
		_, err = inChild(ctx, p, "runs", n)
	}
	if err != nil {
		return usage{}, err
	}
	script := `"$0" ` + strings.Join(runArgs("plan.yaml"), " ") + `; "$0" status --state-dir state; "$0" runs --state-dir state`
	used, _, err := measure(ctx, p, "bash", "-ec", script, muster)
	return used, err
}
