package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// goBuild is the name of Go's build cache in a cache folder, here as on the host.
const goBuild = "go-build"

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

// warmGoCache copies the compiled standard library from the user's build cache
// into a new one, which saves the first Go job from compiling it. Nothing else
// in the user's cache is copied, and nothing is ever copied back. If this fails,
// the job is only slower.
func (r *run) warmGoCache(ctx context.Context) {
	seeded := filepath.Join(r.cache.path, "go-seeded")
	if exists(seeded) || !runsGo.MatchString(r.job.Command) && !exists(filepath.Join(r.dir, "go.mod")) {
		return
	}
	r.tools.seeding.Lock()
	defer r.tools.seeding.Unlock()
	host := r.box.Host()
	caches := cmp.Or(host["XDG_CACHE_HOME"], host.Home(".cache"))
	if runtime.GOOS == "darwin" {
		caches = host.Home("Library/Caches")
	}
	from := cmp.Or(host["GOCACHE"], filepath.Join(caches, goBuild))
	if exists(seeded) || !filepath.IsAbs(from) || !exists(from) {
		return
	}
	root, err := os.OpenRoot(r.cache.data())
	if err != nil {
		return
	}
	defer root.Close()
	for _, id := range r.standardActions(ctx, from) {
		entry, _ := os.ReadFile(filepath.Join(from, id[:2], id+"-a"))
		if m := outputID.FindSubmatch(entry); m != nil && copyCached(root, from, string(m[1])+"-d") == nil {
			_ = copyCached(root, from, id+"-a")
		}
	}
	if ctx.Err() == nil {
		_ = os.WriteFile(seeded, nil, 0o600)
	}
}

// standardActions has the go command plan the probe's build, and returns the
// cache keys that it would look up. It runs outside the sandbox, on no file of
// the repository.
func (r *run) standardActions(ctx context.Context, cache string) (ids []string) {
	dir := filepath.Join(r.temp.path, "probe")
	if errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module p\ngo 1.21\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "p_test.go"), []byte(goProbe), 0o600)) != nil {
		return nil
	}
	env := r.box.Env(false)
	env.Set("HOME="+r.box.Host()["HOME"], "TMPDIR="+r.tmp(), "GOCACHE="+cache, "GODEBUG=gocachehash=1", "GOPROXY=off", "GOWORK=off")
	cmd := exec.CommandContext(ctx, r.box.Host().Find("go"), "test", "-n", ".")
	var plan strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env.List(), &plan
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

// copyCached copies one file of a build cache. A link would let a job change the original.
func copyCached(to *os.Root, from, name string) error {
	dest := filepath.Join(goBuild, name[:2], name)
	if _, err := to.Lstat(dest); err == nil {
		return nil
	}
	src, err := os.Open(filepath.Join(from, name[:2], name))
	if err != nil {
		return err
	}
	defer src.Close()
	if err := to.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return err
	}
	// Go's own trimming removes a leftover whose name ends like this.
	partial := fmt.Sprintf("%s.%s-d", dest, rand.Text())
	dst, err := to.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	if err = errors.Join(err, dst.Close()); err != nil {
		return errors.Join(err, to.Remove(partial))
	}
	return to.Rename(partial, dest)
}
