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

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/goplan"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/planfile"
)

// builtVar tells a Go plan's program that it is the one that --plan names.
const builtVar = "MUSTER_BUILT_PLAN"

// loadedPlan is a plan that this process can run.
type loadedPlan struct {
	run    mission.Plan
	digest string
	// locate adds to an error the lines of the plan's file that it is about.
	locate func(error) error
}

// loadPlan returns the plan in a file, or with no file the tool's own. For a Go
// file it replaces this process with the plan's program, and does not return.
func (a *app) loadPlan(ctx context.Context, path string) (loadedPlan, error) {
	own := loadedPlan{a.Plan, a.PlanDigest, func(err error) error { return err }}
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
	source, err := goplan.Find(path)
	if err != nil {
		return own, usagef("--plan: %w", err)
	}
	if os.Getenv(builtVar) != source.File {
		return own, a.becomePlan(ctx, source)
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
	if source, err := goplan.Find(file); err == nil {
		return source.Digest()
	}
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}

func (a *app) planBuilder() (goplan.Builder, error) {
	state, err := a.state()
	b := goplan.Builder{Dir: filepath.Join(state, "plans"), SDK: goplan.OwnSDK(), Env: os.Environ()}
	if dir := os.Getenv("MUSTER_SDK"); dir != "" && err == nil {
		b.SDK.Dir, err = filepath.Abs(dir)
	}
	return b, err
}

func (a *app) becomePlan(ctx context.Context, source goplan.Source) error {
	b, err := a.planBuilder()
	if err != nil {
		return err
	}
	if err := rundir.State(filepath.Dir(b.Dir)).Create(); err != nil {
		return err
	}
	slow := time.AfterFunc(2*time.Second, func() { a.log.Printf("Building %s; the first time takes longest.", filepath.Base(source.File)) })
	program, err := b.Build(ctx, source)
	slow.Stop()
	if fault.OriginOf(err) == fault.Code {
		return usage(err)
	} else if err != nil {
		return err
	}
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
