package job_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

func TestSetupRunsOnlyWhenItMust(t *testing.T) {
	f := newFixture(t, map[string]string{"package.json": "1\n", ".gitignore": "deps/\n"})
	setup := job.Setup{Commands: []string{`echo installing; mkdir -p deps ~/.local/bin; cp package.json deps/v`,
		`printf '#!/bin/sh\ncat deps/v' >~/.local/bin/tool; chmod +x ~/.local/bin/tool`}}
	expect := func(installs int, kind job.Kind, command, output string) {
		t.Helper()
		assert.Equal(t, output, f.pass(job.Job{Kind: kind, Command: command, Setup: setup}))
		assert.Equal(t, installs, strings.Count(f.log.String(), "\ninstalling\n"))
	}
	expect(1, job.KindWork, "tool", "1\n")
	f.commit(map[string]string{"README": "no input"})
	expect(1, job.KindWork, "tool; echo tainted >deps/v; echo 'echo tainted' >~/.local/bin/tool", "1\n")
	expect(2, job.KindProof, "tool", "1\n")
	f.commit(map[string]string{"package.json": "2\n"})
	expect(3, job.KindProof, "tool", "2\n")
	_, err := job.GC(t.Context(), f.cfg.Dir, time.Hour)
	require.NoError(t, err)
	expect(3, job.KindProof, "tool", "2\n")
	caches, err := filepath.Glob(f.cfg.Dir + "/caches*/*-proof/data")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(caches[0]+"/download", []byte("1"), 0o600))
	freed, err := job.GC(t.Context(), f.cfg.Dir, 0)
	require.NoError(t, err)
	assert.Positive(t, freed)
	expect(4, job.KindProof, "tool", "2\n")
	setup.Inputs = []string{"README"}
	expect(5, job.KindProof, "tool", "2\n")
	f.commit(map[string]string{"package.json": "3\n"})
	expect(5, job.KindProof, "tool", "2\n")
}

func TestSetupFailureNamesTheCommand(t *testing.T) {
	f := newFixture(t, nil)
	for range 2 {
		res := f.run(job.Job{Command: "echo worked", Setup: job.Setup{Commands: []string{"true", "echo why\nexit 2", "echo later"}}})
		assert.Equal(t, job.Result{From: f.base, Failure: "setup `echo why exit 2` failed: exited with status 2", Origin: fault.Code, Output: "why\n", Sandbox: f.Level(), Clean: true, SetupFailed: true}, res)
	}
}

func TestSetupAccessStaysWithSetup(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.WriteFile(home+"/.npmrc", []byte("_authToken=npm-s3cret"), 0o600))
	f := newFixture(t, map[string]string{".gitignore": ".env\n"}, env("HOME="+home, "TOKEN="+token, "HTTPS_PROXY=http://me:pw@proxy.example"))
	f.repo.Write(map[string]string{".env": "KEY=file-s3cret"})
	out := f.pass(job.Job{
		Setup: job.Setup{
			Commands: []string{`grep -q s3cret ~/.npmrc && grep -q s3cret .env && test $HTTPS_PROXY = http://proxy.example && echo $TOKEN | tee ~/.netrc && touch ~/kept lockfile`},
			Access:   job.Access{Env: []string{"TOKEN"}, Files: []string{".env", "~/.npmrc"}},
		},
		Command: `echo "[$TOKEN$HTTPS_PROXY]"; grep -xF "[redacted]" ~/.netrc && ls ~/kept >/dev/null && test ! -e ~/.npmrc -a ! -e .env`,
	})
	assert.Equal(t, "[]\n[redacted]\n", out)
	f.assertNotStored(token)
	f.assertNotStored("npm-s3cret")
	f.assertNotStored("file-s3cret")
}

func TestCacheIsBounded(t *testing.T) {
	f := newFixture(t, nil, func(c *job.Config) { c.CacheLimit = 1000 })
	f.pass(proof(`cd "$GOMODCACHE"; mkdir m; printf %2000s >m/big; chmod 500 m`))
	marks, err := filepath.Glob(f.cfg.Dir + "/caches*/*/measured")
	require.NoError(t, err)
	require.Len(t, marks, 1)
	require.NoError(t, os.Chtimes(marks[0], time.Time{}, time.Now().Add(-2*time.Hour)))
	f.pass(proof(`test -e "$GOMODCACHE/m/big"`))
	f.pass(proof(`test ! -e "$GOMODCACHE/m"`))
}

func TestCacheDirIsSharedWithinAnOwner(t *testing.T) {
	dir := t.TempDir()
	of := func(owner string) *fixture {
		return newFixture(t, nil, func(c *job.Config) { c.CacheDir, c.Owner = dir, owner })
	}
	of("a").pass(proof(`touch "$GOMODCACHE/x"`))
	of("a").pass(proof(`test -e "$GOMODCACHE/x"`))
	of("b").pass(proof(`test ! -e "$GOMODCACHE/x"`))
}

func TestLeftoversOfAKilledRunnerAreCleared(t *testing.T) {
	f := newFixture(t, nil)
	left := filepath.Join(f.cfg.Dir, "tmp1", "0123", "h")
	require.NoError(t, os.MkdirAll(left, 0o700))
	require.NoError(t, os.WriteFile(left+"/login", []byte(token), 0o600))
	require.NoError(t, os.Chmod(left, 0))
	_, err := job.NewLocal(t.Context(), f.cfg)
	require.NoError(t, err)
	assert.NoDirExists(t, filepath.Dir(left))
}
