package job_test

import (
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

const token = "tok-8f3a2c91d7"

func TestAccessIsHandedOverAndRedacted(t *testing.T) {
	f := newFixture(t, map[string]string{"conf/settings": "tracked\n"}, env("TOKEN="+token, "OTHER=unnamed-value", "DEBUG=1"))
	f.repo.Write(map[string]string{".env": "KEY=file-s3cret\nVERBOSE=true\n", "conf/settings": "PASSWORD=other-s3cret\n"})
	res := f.run(job.Job{
		Access: job.Access{Env: []string{"TOKEN", "DEBUG"}, Files: []string{".env", "./conf/settings"}},
		Command: `. ./.env; . conf/settings; printf %s "${TOKEN:0:6}"; printf '%s\n' "${TOKEN:6}" >&2; printf %s $TOKEN | base64
			echo $KEY $PASSWORD $VERBOSE $DEBUG "[$OTHER]"; echo $VERBOSE $DEBUG >out`,
	})
	assert.Equal(t, "[redacted]\n[redacted]\n[redacted] [redacted] true 1 []\n", res.Output)
	assert.Equal(t, []string{"out"}, f.changed(res))
	f.assertNotStored(token)
	f.assertNotStored("s3cret")
	assert.Equal(t, "tracked\n", f.pass(job.Job{Command: "cat conf/settings; test ! -e .env", Access: job.Access{Env: []string{"DEBUG"}}}))
}

func TestWhatAJobWithSecretsLeavesIsNotForOthers(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": "deps\n"}, env("TOKEN="+token))
	setup := job.Setup{Commands: []string{"mkdir deps ~/.config"}}
	const places = ` deps/login ~/.config/login "$GOMODCACHE/login"`
	f.pass(job.Job{Setup: setup, Access: job.Access{Env: []string{"TOKEN"}}, Command: "echo $TOKEN | tee" + places})
	assert.NotContains(t, f.run(job.Job{Setup: setup, Command: "cat" + places}).Output, token)
}

func TestChangeWithASecretFails(t *testing.T) {
	f := newFixture(t, map[string]string{"old.txt": "SERVER=db.example:5432\n"}, env("TOKEN="+token, "SERVER=db.example:5432"))
	f.repo.Write(map[string]string{".env": "KEY=file-s3cret\n"})
	access := job.Access{Env: []string{"TOKEN", "SERVER"}, Files: []string{".env"}}
	for command, want := range map[string]string{
		`echo $TOKEN >a.txt`:             "TOKEN in a.txt",
		`echo me:$TOKEN | base64 >a.txt`: "TOKEN in a.txt",
		`ln -s $TOKEN link`:              "TOKEN in link",
		`touch $TOKEN`:                   "TOKEN in [redacted]",
		`cp .env copy; exit 1`:           ".env in copy",
	} {
		res := f.run(job.Job{Command: command, Access: access})
		assert.Equal(t, "the change contains the value of "+want, res.Failure)
		assert.Equal(t, fault.Policy, res.Origin)
		assert.Empty(t, res.Commit)
		f.assertNotStored(token)
	}
	blob := fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s\n", len(token)+1, token)))
	f.pass(job.Job{Command: "git cat-file -e HEAD && ! git cat-file -e " + blob})
	f.pass(job.Job{Command: "echo more >>old.txt", Access: access})
}

func TestCheckAccess(t *testing.T) {
	f := newFixture(t, map[string]string{"dir/a": ""}, env("EMPTY="))
	assert.NoError(t, f.CheckAccess(job.Access{Env: []string{"EMPTY"}, Files: []string{"dir/a"}}))
	err := f.CheckAccess(job.Access{Env: []string{"ABSENT", "KEY=" + token}, Files: []string{".env", "../x", "/x", ".git/config", "dir", "~/.npmrc"}})
	for _, name := range []string{"ABSENT", "KEY", ".env", "../x", "/x", ".git/config", "dir", "~/.npmrc"} {
		assert.ErrorContains(t, err, " "+name+" is named in Access.")
	}
	assert.NotContains(t, err.Error(), token)
}

func TestAccessFileDoesNotFollowALink(t *testing.T) {
	f, outside := newFixture(t, nil), t.TempDir()
	f.repo.Write(map[string]string{"conf/key": token})
	linked := f.run(job.Job{Command: "ln -s " + outside + " conf"})
	res := f.run(job.Job{Commit: linked.Commit, Command: "true", Access: job.Access{Files: []string{"conf/key"}}})
	assert.Contains(t, res.Failure, "conf is not a folder")
	assert.NoFileExists(t, outside+"/key")
}

func TestHints(t *testing.T) {
	f := newFixture(t, nil, env("DATABASE_URL=postgres://db"))
	f.needSandbox()
	f.repo.Write(map[string]string{".env": "A=1", ".venv/bin/pytest": "", "node_modules/dep/index.js": ""})
	outside := filepath.Join(t.TempDir(), "data.csv")
	require.NoError(t, os.WriteFile(outside, nil, 0o600))
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	connect := fmt.Sprintf(": <>/dev/tcp/127.0.0.1/%d", l.Addr().(*net.TCPAddr).Port)
	for command, want := range map[string]string{
		connect:                                  "Access.Network",
		`test -n "$DATABASE_URL"`:                "DATABASE_URL is set outside the sandbox only: name it in Access.Env",
		`echo DATABASE_URL is not set; false`:    "name it in Access.Env",
		"git describe --tags":                    "no other branch",
		".venv/bin/pytest":                       "has no .venv, as git does not track it: make it in Setup",
		`echo "Cannot find module 'dep'"; false`: "has no node_modules",
		"cat .env":                               ".env is not in the sandbox: name it in Access.Files",
		"cat " + outside:                         "the sandbox hides " + outside,
	} {
		assert.Contains(t, f.run(proof(command)).Failure, want)
	}
	assert.Equal(t, "exited with status 1", f.run(proof("cat absent.json $NOWHERE")).Failure)
	f.pass(job.Job{Command: connect, Access: job.Access{Network: true}})
	f.pass(job.Job{Command: "true", Setup: job.Setup{Commands: []string{connect}}})
}

func TestWorkerSeesNeitherStateNorProofs(t *testing.T) {
	for _, name := range linuxLevels {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, level(name))
			require.NoError(t, os.WriteFile(f.state+"/events.jsonl", []byte("planted"), 0o600))
			f.repo.Write(map[string]string{".env": "planted"})
			f.pass(proof(`echo planted | tee left "$GOMODCACHE/left"`))
			var targets []string
			require.NoError(t, filepath.WalkDir(f.state, func(path string, d os.DirEntry, err error) error {
				if err == nil && (d.Name() == "left" || d.Name() == "events.jsonl") {
					targets = append(targets, path)
				}
				return err
			}))
			require.Len(t, targets, 3)
			for _, path := range append(targets, f.repo.Dir+"/.env") {
				res := f.run(job.Job{Command: `cat "$P" || echo tainted >"$P"`, Env: []string{"P=" + path}})
				assert.NotEmpty(t, res.Failure, path)
				assert.NotContains(t, res.Output, "planted")
			}
			f.pass(job.Job{Command: `echo tainted | tee "$GOMODCACHE/left" ~/left "$TMPDIR/left"`})
			assert.Equal(t, "planted\n", f.pass(proof(`cat "$GOMODCACHE/left" ~/left "$TMPDIR/left" 2>/dev/null || true`)))
			assert.Equal(t, "tainted\n", f.pass(job.Job{Command: `cat "$GOMODCACHE/left" ~/left "$TMPDIR/left" 2>/dev/null; true`}))
		})
	}
}
