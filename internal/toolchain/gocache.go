package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// Go keeps compiled code and the results of tests in one cache. Jobs get one of
// two, whose folders are links to the same objects. In one, every result has
// expired, as after `go clean -testcache`. That holds whatever flags and
// variables a command sets.
const (
	goObjects        = "go-build/objects"
	goWithResults    = "go-build/with-results"
	goWithoutResults = "go-build/without-results"
	goSeeded         = "go-build/seeded"
)

// goProbe is a test that needs the parts of the standard library that most do.
const goProbe = `package p

import (
	_ "encoding/json"
	_ "log/slog"
	_ "net/http/httptest"
	_ "os/exec"
	_ "text/template"
	"testing"
)

func Test(*testing.T) {}
`

var (
	runsGo   = regexp.MustCompile(`\bgo (test|build|vet|run|generate)\b`)
	actionID = regexp.MustCompile(`(?m)^HASH.*[:=] ([0-9a-f]{64})$`)
	outputID = regexp.MustCompile(`^v1 [0-9a-f]{64} ([0-9a-f]{64}) `)
)

func (j Job) openGoCache(ctx context.Context, cache *os.Root) error {
	err := publish(cache, goWithoutResults+"/testexpire.txt", func(temporary string) error {
		return cache.WriteFile(temporary, fmt.Appendln(nil, int64(math.MaxInt64)), 0o600)
	})
	if err != nil || has(cache, goSeeded) || !runsGo.MatchString(j.Command) && existing(j.Checkout.Path, "go.mod") == "" {
		return err
	}
	j.Host.seeding.Lock()
	defer j.Host.seeding.Unlock()
	if has(cache, goSeeded) {
		return nil
	}
	for i := range 256 {
		name := fmt.Sprintf("%02x", i)
		if err := cache.MkdirAll(path.Join(goObjects, name), 0o700); err != nil {
			return err
		}
		// Where Go has already made a folder of its own, less is shared.
		_ = symlink(cache, path.Join(goWithResults, name), "../objects/"+name)
		_ = symlink(cache, path.Join(goWithoutResults, name), "../objects/"+name)
	}
	j.copyStandardLibrary(ctx, cache)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	j.expectFirstBuild()
	return cache.WriteFile(goSeeded, nil, 0o600)
}

// copyStandardLibrary copies the compiled standard library from the user's build
// cache, which saves the first Go job from compiling it. Nothing else in the
// user's cache is copied, and nothing is ever copied back. If this fails, the job
// is only slower.
func (j Job) copyStandardLibrary(ctx context.Context, cache *os.Root) {
	host := j.Host.box.Host()
	caches := cmp.Or(host["XDG_CACHE_HOME"], host.Home(".cache"))
	if runtime.GOOS == "darwin" {
		caches = host.Home("Library/Caches")
	}
	dir := cmp.Or(host["GOCACHE"], filepath.Join(caches, "go-build"))
	if !filepath.IsAbs(dir) {
		return
	}
	from, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer from.Close()
	entryOf := func(id, kind string) string { return path.Join(id[:2], id+kind) }
	copyEntry := func(name string) error {
		return publish(cache, path.Join(goObjects, name), func(temporary string) error { return copyTree(from, name, cache, temporary) })
	}
	for _, id := range j.standardActions(ctx, dir) {
		action := entryOf(id, "-a")
		if m := outputID.FindStringSubmatch(readText(from, action)); m != nil && copyEntry(entryOf(m[1], "-d")) == nil {
			_ = copyEntry(action)
		}
	}
}

// standardActions has the go command plan the probe's build, and returns the
// cache keys that it would look up. It runs outside the sandbox, on no file of
// the repository.
func (j Job) standardActions(ctx context.Context, cache string) (ids []string) {
	dir := filepath.Join(j.Temp, "probe")
	if errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module p\ngo 1.21\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(goProbe), 0o600)) != nil {
		return nil
	}
	env := j.Host.box.Env(false)
	env.Set("HOME="+j.Host.box.Host()["HOME"], "TMPDIR="+j.Temp, "GOCACHE="+cache, "GODEBUG=gocachehash=1", "GOPROXY=off", "GOWORK=off")
	cmd := exec.CommandContext(ctx, j.Host.box.Host().Find("go"), "test", "-n", ".")
	var plan strings.Builder
	cmd.Dir = dir
	cmd.Env = env.List()
	cmd.Stderr = &plan
	_ = cmd.Run() // the keys that it got to are still right
	for line := range strings.Lines(plan.String()) {
		if strings.HasPrefix(line, "HASH") && !strings.Contains(line, `]: "`) {
			if m := actionID.FindStringSubmatch(line); m != nil {
				ids = append(ids, m[1])
			}
		}
	}
	return ids
}
