package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// usage is what a process and its children took: seconds, and the most bytes that one of them held.
type usage struct{ wall, cpu, memory float64 }

// measure runs a program in the project's folder, and returns its standard output.
func measure(ctx context.Context, p project, path string, args ...string) (usage, []byte, error) {
	// A child inherits its parent's peak as its own, so a small process goes in between.
	self, err := os.Executable()
	if err != nil {
		return usage{}, nil, err
	}
	var said bytes.Buffer
	cmd := exec.CommandContext(ctx, self, append([]string{measureCommand, path}, args...)...)
	cmd.Dir = string(p)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return usage{}, nil, fmt.Errorf("%s: %w\n%s", cmd, err, said.Bytes()[max(0, said.Len()-2000):])
	}
	var used usage
	last := bytes.LastIndexByte(out, '\n')
	_, err = fmt.Sscan(string(out[last:]), &used.wall, &used.cpu, &used.memory)
	return used, out[:last], err
}

// The arguments with which the benchmark starts itself.
const measureCommand = "measure"
const childCommand = "child"

func measured(ctx context.Context, args []string) error {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	state := cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak <<= 10
	}
	fmt.Print("\n", time.Since(began).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak)
	return nil
}

// inChild does one of the workloads in a process of its own.
func inChild(ctx context.Context, p project, workload string, n int) (usage, error) {
	self, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	used, _, err := measure(ctx, p, self, childCommand, workload, strconv.Itoa(n))
	return used, err
}

func child(ctx context.Context, args []string) error {
	n, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return workloads[args[0]](ctx, project(dir), n)
}

// workloads use the Go API at a size n.
var workloads = map[string]func(ctx context.Context, p project, n int) error{
	"wide": graph(wide).deliver, "deep": graph(deep).deliver, "diamonds": graph(diamonds).deliver,
	"compile": func(_ context.Context, _ project, n int) error {
		_, err := mission.Compile("mission-1", mission.Options{Units: graph(diamonds).units(n)}, nil)
		return err
	},
	"binary": func(ctx context.Context, p project, mebibytes int) error {
		size := mebibytes << 20
		units := graph(deep).units(2) // the second has the file in its checkouts
		units[0].Command = fmt.Sprintf("head -c %d /dev/urandom >large.bin", size)
		units[0].Proofs = []string{fmt.Sprintf("(($(wc -c <large.bin) == %d))", size)}
		_, err := p.deliver(ctx, units, 0)
		return err
	},
	"questions": askQuestions,
	"parked":    parkAndDecide,
	"runs": func(ctx context.Context, p project, n int) error {
		for range n {
			if _, err := mission.Run(ctx, p.config(), func(context.Context, *mission.Handle) error { return nil }); err != nil {
				return err
			}
		}
		return nil
	},
}

func (g graph) deliver(ctx context.Context, p project, n int) error {
	_, err := p.deliver(ctx, g.units(n), 0)
	return err
}

// instant is an agent that answers at once, so that all of the time is Muster's.
type instant struct{}

func (instant) Profile() agent.Profile {
	return agent.Profile{Name: "instant", Models: tier.Registry{{ID: "instant", Provider: "openai", Tier: tier.T1, Local: true}}}
}

func (instant) Run(context.Context, agent.Task) (agent.Result, error) {
	return agent.Result{Answer: "Yes."}, nil
}

func askQuestions(ctx context.Context, p project, n int) error {
	_, err := mission.Run(ctx, p.configFor(instant{}), func(ctx context.Context, h *mission.Handle) (err error) {
		for i := 0; i < n && err == nil; i++ {
			_, err = h.Agent(ctx, fmt.Sprintf("Is %d a number?", i), mission.AgentOptions{})
		}
		return err
	})
	return err
}

// parkAndDecide parks n units, approves the last, and resumes to deliver it.
func parkAndDecide(ctx context.Context, p project, n int) error {
	cfg := p.config()
	opts := mission.Options{Tier: tier.T4, Units: graph(wide).units(n)}
	report, err := mission.Run(ctx, cfg, opts.Plan())
	if !errors.Is(err, mission.ErrParked) || len(report.Parked) != n {
		return errors.Join(fmt.Errorf("%d units parked, not %d", len(report.Parked), n), err)
	}
	runs, err := mission.Open(cfg)
	if err == nil {
		err = runs.Approve(ctx, report.Run, mission.Decision{Task: opts.Units[n-1].ID, By: "bench"})
	}
	if err != nil {
		return err
	}
	cfg.Resume = report.Run
	report, err = mission.Run(ctx, cfg, opts.Plan())
	if !errors.Is(err, mission.ErrParked) {
		return errors.Join(errors.New("the resume did not park again"), err)
	}
	return p.landed(ctx, report.Branch, 1)
}
