package cli

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/gobuild"
	"github.com/muster/muster/mission/planfile"
)

// builtVar tells a standalone plan's program that it is the one that --plan names.
const builtVar = "MUSTER_BUILT_PLAN"

// loadedPlan is a plan that this process can run.
type loadedPlan struct {
	run    mission.Plan
	digest string
	// locate adds to an error the lines of the plan's file that it is about.
	locate func(error) error
}

func unlocated(err error) error { return err }

// planOf returns the plan that the flags name. That of a task comes later, from [app.taskPlan].
func (a *app) planOf(ctx context.Context, cmd *cobra.Command, f *runFlags) (loadedPlan, error) {
	switch {
	case f.task != nil:
		return loadedPlan{}, nil
	case f.plan == stdinName:
		f.stdinRead = true
		return a.pipedPlan(cmd.InOrStdin())
	}
	return a.loadPlan(ctx, f.plan)
}

// loadPlan returns the plan in a file, or with no file the tool's own. For a Go
// file that calls [Main] it replaces this process, and does not return.
func (a *app) loadPlan(ctx context.Context, path string) (loadedPlan, error) {
	own := loadedPlan{a.Plan, a.PlanDigest, unlocated}
	var err error
	switch {
	case path == "" && a.Plan == nil:
		return own, usagef("give --plan, a Go, YAML or JSON file")
	case path == "":
		if a.source != "" {
			own.digest, err = programDigest(a.source)
		}
		return own, err
	case filepath.Ext(path) != ".go":
		p, err := planfile.ReadPlan(path)
		return loadedPlan{p.Options.Plan(), p.Digest, p.Locate}, usage(err)
	}
	source, err := gobuild.Find(path)
	if err != nil {
		return own, usagef("--plan: %w", err)
	}
	if os.Getenv(builtVar) != source.File {
		return a.buildPlan(ctx, source)
	}
	if a.Plan == nil {
		return own, usagef("%s has no plan: its func main must call cli.Main(plan)", path)
	}
	own.digest, err = source.Digest()
	return own, errors.Join(err, os.Unsetenv(builtVar))
}

// programDigest digests the source of the running plan. A program that was
// copied away from its source has only itself to go by.
func programDigest(file string) (string, error) {
	if source, err := gobuild.Find(file); err == nil {
		return source.Digest()
	}
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}

func (a *app) planBuilder() (gobuild.Builder, error) {
	state, err := a.state()
	if err != nil {
		return gobuild.Builder{}, err
	}
	return gobuild.BuilderFromEnv(state)
}

func (a *app) buildPlan(ctx context.Context, source gobuild.Source) (loadedPlan, error) {
	b, err := a.planBuilder()
	if err != nil {
		return loadedPlan{}, err
	}
	slow := time.AfterFunc(2*time.Second, func() { a.log.Printf("Building %s; the first time takes longest.", filepath.Base(source.File)) })
	program, err := b.Build(ctx, source)
	slow.Stop()
	switch {
	case fault.OriginOf(err) == fault.Code:
		return loadedPlan{}, usage(err)
	case err != nil:
		return loadedPlan{}, err
	case program.Standalone:
		return loadedPlan{}, a.becomePlan(source, program.Path)
	}
	process := gobuild.Process{Env: os.Environ(), Stdin: os.Stdin, Stdout: a.out.W, Stderr: a.log.W}
	if a.json {
		// What a plan prints must not come between a reader and the JSON.
		process.Stdout = a.log.W
	}
	return loadedPlan{program.Plan(process), program.Digest, unlocated}, nil
}

// becomePlan replaces this process with a standalone plan's program.
func (a *app) becomePlan(source gobuild.Source, program string) error {
	if err := os.Setenv(builtVar, source.File); err != nil {
		return err
	}
	// The program keeps this one's name, for the commands that it prints.
	args := os.Args
	if isGoRun() {
		args = append([]string{a.Name}, args[1:]...)
	}
	return fmt.Errorf("starting %s: %w", program, syscall.Exec(program, args, os.Environ()))
}

// isGoRun reports whether the program is one of `go run`, whose path is
// nothing to print for a person to type.
func isGoRun() bool { return strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") }
