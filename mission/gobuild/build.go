package gobuild

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/modfile"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/rundir"
)

// kept is how many built plans stay on disk. A standalone one is tens of megabytes.
const kept = 8

// clientPath is the package that makes a program a client.
const clientPath = SDKPath + "/mission/goplan"

// Builder builds plans with the go tool.
type Builder struct {
	// StateDir is a [mission.Config.StateDir]. It keeps the programs, and the go
	// tool leaves one that is current as it is.
	StateDir string
	SDK      SDK
	// Env is the go tool's environment.
	Env []string
}

// BuilderFromEnv returns the builder that the command line uses: it has this
// process's environment, and the SDK in $MUSTER_SDK or else [OwnSDK].
func BuilderFromEnv(stateDir string) (b Builder, err error) {
	b = Builder{StateDir: stateDir, SDK: OwnSDK(), Env: os.Environ()}
	if dir := os.Getenv("MUSTER_SDK"); dir != "" {
		b.SDK.Dir, err = filepath.Abs(dir)
	}
	return b, err
}

func (b Builder) programsDir() string { return filepath.Join(b.StateDir, "plans") }

// Build compiles a plan. It changes nothing beside the source. A plan that does
// not compile is an error of origin code.
func (b Builder) Build(ctx context.Context, s Source) (p Program, err error) {
	if b.StateDir == "" {
		return p, errors.New("building a plan: Builder.StateDir is empty")
	}
	// The go tool runs in another folder.
	b.StateDir, err = filepath.Abs(b.StateDir)
	if err != nil {
		return p, err
	}
	if err := rundir.State(b.StateDir).Create(); err != nil {
		return p, err
	}
	dir := filepath.Join(b.programsDir(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.File))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return p, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return p, err
	}
	defer lock.Close()
	if err := os.Chtimes(dir, time.Now(), time.Now()); err != nil {
		return p, err
	}
	p, err = b.build(ctx, s, filepath.Join(dir, "plan"))
	if err != nil {
		return p, err
	}
	p.Digest, err = s.Digest()
	if err != nil {
		return p, err
	}
	_, err = b.Trim(kept, 0)
	return p, err
}

// untidy matches the go tool's complaints about a module's files.
var untidy = regexp.MustCompile(`go\.sum|go mod tidy|no required module|go mod download|cannot find module|is replaced but not required`)

func (b Builder) build(ctx context.Context, s Source, program string) (Program, error) {
	if s.knowsSDK() {
		if p, err := b.goBuild(ctx, s, s.root, program); err == nil || !untidy.MatchString(err.Error()) {
			return p, err
		}
	}
	// The requirements go in a copy of the module's files, or in a new module.
	dir := filepath.Dir(program)
	if err := b.writeModule(s, dir); err != nil {
		return Program{}, err
	}
	b.Env = append(slices.Clone(b.Env), "GOWORK=off")
	if s.root == "" {
		return b.goBuild(ctx, s, dir, program, "-mod=mod")
	}
	return b.goBuild(ctx, s, s.root, program, "-mod=mod", "-modfile="+filepath.Join(dir, "go.mod"))
}

func (s Source) knowsSDK() bool {
	return s.mod != nil && (s.mod.Module.Mod.Path == SDKPath ||
		slices.ContainsFunc(s.mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == SDKPath }))
}

func (b Builder) writeModule(s Source, dir string) error {
	var sums []byte
	mod := new(modfile.File)
	err := mod.AddModuleStmt("plan")
	if s.root != "" {
		mod, err = readMod(s.root)
		sums, _ = os.ReadFile(filepath.Join(s.root, "go.sum")) // a module with no requirements has none
	}
	if err != nil {
		return fault.Wrap(fault.Code, err)
	}
	sdk := b.SDK
	replaced := slices.IndexFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == SDKPath && r.New.Version == "" })
	if replaced >= 0 {
		sdk.Dir = mod.Replace[replaced].New.Path
		if !filepath.IsAbs(sdk.Dir) {
			sdk.Dir = filepath.Join(s.root, sdk.Dir)
		}
	}
	if replaced >= 0 || !s.knowsSDK() {
		more, err := sdk.addTo(mod)
		if err != nil {
			return err
		}
		sums = slices.Concat(sums, []byte("\n"), more)
	}
	text, err := mod.Format()
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, "go.mod"), text, 0o600), os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
}

func (b Builder) goBuild(ctx context.Context, s Source, dir, program string, flags ...string) (Program, error) {
	args := slices.Concat([]string{"-buildvcs=false"}, flags, s.files)
	linked, err := b.goTool(ctx, dir, slices.Concat([]string{"list", "-deps"}, args)...)
	if err != nil {
		return Program{}, buildError(s, err)
	}
	p := Program{Path: program, Standalone: !slices.Contains(strings.Fields(linked), clientPath), file: s.File}
	if !p.Standalone {
		// The compiler is quicker if it collects garbage less often, and unlike a
		// flag this changes no key of the build cache. The vendors' SDKs in a
		// standalone plan would take too much memory for it.
		b.Env = append([]string{"GOGC=400"}, b.Env...)
	}
	// Leaving out the debug tables halves the time to link.
	if _, err := b.goTool(ctx, dir, slices.Concat([]string{"build", "-ldflags=-s -w", "-o", program}, args)...); err != nil {
		return Program{}, buildError(s, err)
	}
	// For any other package the go tool writes an archive, and says nothing.
	if info, err := os.Stat(program); err != nil || info.Mode()&0o100 == 0 {
		_ = os.Remove(program)
		return Program{}, fault.Errorf(fault.Code, "%s is not a program: a Go plan is in package main, with func main() { goplan.Main(plan) }", s.File)
	}
	return p, nil
}

var compileError = regexp.MustCompile(`(?m)\.go:\d+|function main is undeclared`)

func buildError(s Source, err error) error {
	origin := fault.Infra
	if compileError.MatchString(err.Error()) {
		origin = fault.Code
	}
	return fault.Errorf(origin, "building %s: %w", s.File, err)
}

// goTool runs the go tool in dir, and returns its standard output.
func (b Builder) goTool(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(slices.Clone(b.Env), "PWD="+dir, "GOOS=", "GOARCH=")
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("a Go plan needs the go tool, which is not on PATH: install Go, or write the plan in YAML")
	case err != nil:
		return "", fmt.Errorf("%w\n%s", err, strings.TrimSpace(strings.TrimPrefix(stderr.String(), "# command-line-arguments\n")))
	}
	return string(out), nil
}

// Trim removes the built plans past the newest keep that have been unused for
// longer than age, and returns the bytes freed.
func (b Builder) Trim(keep int, age time.Duration) (freed int64, err error) {
	entries, err := os.ReadDir(b.programsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	var dirs []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			dirs = append(dirs, info)
		}
	}
	slices.SortFunc(dirs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range dirs[min(keep, len(dirs)):] {
		dir := filepath.Join(b.programsDir(), old.Name())
		// The minute covers the gap between building a program and starting it.
		if time.Since(old.ModTime()) < max(age, time.Minute) {
			continue
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if ok, _ := lock.TryLock(); !ok {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, "plan")); err == nil {
			freed += info.Size()
		}
		if err := errors.Join(os.RemoveAll(dir), lock.Close()); err != nil {
			return freed, err
		}
	}
	return freed, nil
}
