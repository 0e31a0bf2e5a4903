package goplan

import (
	"bytes"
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
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/modfile"

	"github.com/muster/muster/fault"
)

// kept is how many built plans stay on disk. Each is tens of megabytes.
const kept = 8

// Builder builds plans with the go tool.
type Builder struct {
	// Dir keeps the programs. The go tool leaves one that is current as it is.
	Dir string
	SDK SDK
	Env []string
}

// Build returns the path of the plan's program. It changes nothing beside the
// source. A plan that does not compile is an error of origin code.
func (b Builder) Build(ctx context.Context, s Source) (string, error) {
	dir := filepath.Join(b.Dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.File))))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if err := os.Chtimes(dir, time.Now(), time.Now()); err != nil {
		return "", err
	}
	program := filepath.Join(dir, "plan")
	err := b.build(ctx, s, program)
	if err == nil {
		_, err = b.Trim(kept, 0)
	}
	return program, err
}

// untidy matches the go tool's complaints about a module's files.
var untidy = regexp.MustCompile(`go\.sum|go mod tidy|no required module|go mod download|cannot find module|is replaced but not required`)

func (b Builder) build(ctx context.Context, s Source, program string) error {
	if s.knowsSDK() {
		if err := b.goBuild(ctx, s, s.root, program); err == nil || !untidy.MatchString(err.Error()) {
			return err
		}
	}
	// The requirements go in a copy of the module's files, or in a new module.
	dir := filepath.Dir(program)
	if err := b.writeModule(s, dir); err != nil {
		return err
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
	mod, sums := new(modfile.File), []byte(nil)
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
		if sdk.Dir = mod.Replace[replaced].New.Path; !filepath.IsAbs(sdk.Dir) {
			sdk.Dir = filepath.Join(s.root, sdk.Dir)
		}
	}
	if replaced >= 0 || !s.knowsSDK() {
		more, err := sdk.AddTo(mod)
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

var compileError = regexp.MustCompile(`(?m)\.go:\d+|function main is undeclared`)

func (b Builder) goBuild(ctx context.Context, s Source, dir, program string, flags ...string) error {
	// Leaving out the debug tables halves the time to link.
	args := slices.Concat([]string{"build", "-ldflags=-s -w", "-buildvcs=false", "-o", program}, flags, s.files)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = append(slices.Clone(b.Env), "PWD="+dir, "GOOS=", "GOARCH=")
	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("a Go plan needs the go tool, which is not on PATH: install Go, or write the plan in YAML")
	case err != nil:
		origin := fault.Infra
		if compileError.Match(out) {
			origin = fault.Code
		}
		return fault.Errorf(origin, "building %s: %w\n%s", s.File, err, bytes.TrimSpace(bytes.TrimPrefix(out, []byte("# command-line-arguments\n"))))
	}
	// For any other package the go tool writes an archive, and says nothing.
	if info, err := os.Stat(program); err != nil || info.Mode()&0o100 == 0 {
		_ = os.Remove(program)
		return fault.Errorf(fault.Code, "%s is not a program: a Go plan is in package main, with func main() { cli.Main(plan) }", s.File)
	}
	return nil
}

// Trim removes the built plans past the newest keep that have been unused for
// longer than age, and returns the bytes freed.
func (b Builder) Trim(keep int, age time.Duration) (freed int64, err error) {
	entries, err := os.ReadDir(b.Dir)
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
		dir := filepath.Join(b.Dir, old.Name())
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
