package job_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/swarm/job"
)

func secretSetup(command string, names ...string) job.Setup {
	return job.Setup{Commands: []string{"set -e; " + command}, Access: job.Access{Env: names}}
}

func TestNoFileKeepsASecretOfSetup(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		f := newFixture(t, map[string]string{".gitignore": ".npmrc\ndeps\n", "conf/tracked": "mine\n"}, level, env("TOKEN="+token))
		s := secretSetup(`mkdir -p deps/a/b/c ~/a/b/c/d "$GOMODCACHE/m" deps/$TOKEN
			echo "key=$TOKEN" | tee -a .npmrc unignored conf/tracked deps/a/b/c/x deps/closed ~/a/b/c/d/x "$GOMODCACHE/m/x" "$TMPDIR/x"
			git config http.extraHeader "Bearer $TOKEN"; printf '\0%s' $TOKEN >deps/binary; ln -s $TOKEN deps/link
			ln .npmrc deps/twin; (seq 300000; echo $TOKEN) >deps/large; chmod 555 deps/a/b/c "$GOMODCACHE/m"; chmod 0 deps/closed`, "TOKEN")
		for _, kind := range []job.Kind{job.KindWork, job.KindWork, job.KindProof, job.KindProof} {
			res := f.run(job.Job{Kind: kind, Setup: s, Env: []string{"HALF=" + token[4:]}, Command: `! grep -rsl $HALF . ~ "$GOMODCACHE" "$TMPDIR" &&
				cat .npmrc conf/tracked deps/a/b/c/x >"$TMPDIR/all" && tr -d '[]' <"$TMPDIR/all" && ls deps && git config http.extraHeader`})
			assert.Equal(t, "key=redacted\nmine\nkey=redacted\na\nclosed\nlarge\ntwin\nBearer [redacted]\n", res.Output)
			assert.Empty(t, res.Rewritten)
			f.assertNotStored(token)
		}
		assert.Equal(t, 2, f.setups())
		assert.Contains(t, f.log.String(), "setup wrote the value of TOKEN to .npmrc, where it is masked\n")

		s.Commands[0] = `echo $TOKEN | tee .npmrc conf/tracked ~/x "$GOMODCACHE/y"; false`
		assert.True(t, f.run(job.Job{Setup: s, Command: "true"}).SetupFailed)
		f.assertNotStored(token)
	})
}

func TestOrdinaryValuesStayInDependencies(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": "deps\n.npmrc\n.env\n", "lock": "postgres\n"},
		env("GOPRIVATE=git.example/acme", "REGISTRY=https://npm.example/", "PASSWORD=postgres"))
	s := secretSetup(`mkdir -p deps "$GOMODCACHE/m/n"; echo $GOPRIVATE $REGISTRY $PASSWORD | tee -a deps/list "$GOMODCACHE/m/n/x" .env lock`,
		"GOPRIVATE", "REGISTRY", "PASSWORD")
	f.pass(job.Job{Setup: s, Command: `set -e; all='git.example/acme https://npm.example/ postgres'
		for file in deps/list "$GOMODCACHE/m/n/x" lock; do grep -qx "$all" "$file"; done
		grep -qxF 'git.example/acme https://npm.example/ [redacted]' .env`})
}

func TestASecretOfBothSetupAndWorkServesOneJob(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": ".npmrc\n"}, env("TOKEN="+token, "OTHER=other-s3cret", "DEBUG=1"))
	j := cleanProof(secretSetup(`echo $TOKEN $OTHER | tee .npmrc ~/.npmrc`, "TOKEN", "OTHER"), `grep -qxF "$TOKEN [redacted]" .npmrc`)
	j.Access.Env = []string{"TOKEN"}
	other := cleanProof(j.Setup, `grep -qxF "[redacted] [redacted]" .npmrc`)
	other.Access.Env = []string{"DEBUG"}
	for _, j := range []job.Job{j, other, j, {Kind: job.KindSetup, Setup: j.Setup, Access: j.Access}, j} {
		f.pass(j)
		f.assertNotStored(token)
		f.assertNotStored("other-s3cret")
	}
}

func TestWhatAJobWithSecretsWroteGoesWhenItEnds(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": "deps\n", "tracked": ""}, env("TOKEN="+token))
	for _, s := range []job.Setup{{}, setup("mkdir -p deps ~/a/b; touch deps/old ~/a/b/old; echo 1 >~/small")} {
		for _, places := range []string{`new deps/new .git/new ~/new ~/small "$GOMODCACHE/new"`, "tracked", ".git/config", "deps/old", "~/a/b/old"} {
			j := cleanProof(s, `mkdir -p deps ~/a/b "$GOMODCACHE"; echo $TOKEN | tee `+places)
			j.Access.Env = []string{"TOKEN"}
			f.pass(j)
			f.assertNotStored(token)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	log := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	j := job.Job{Kind: job.KindWork, Commit: f.base, Access: job.Access{Env: []string{"TOKEN"}},
		Command: `mkdir -p "$GOMODCACHE"; echo $TOKEN | tee "$GOMODCACHE/x" >x; echo started; sleep 120`}
	_, err := f.Run(ctx, j, job.Hooks{Log: log})
	require.ErrorIs(t, err, context.Canceled)
	f.assertNotStored(token)
}

func TestASetupJobRefusesASecret(t *testing.T) {
	f := newFixture(t, nil, env("SERVER=db.example:5432"))
	res := f.run(job.Job{Kind: job.KindSetup, Setup: secretSetup("echo $SERVER >a.txt", "SERVER")})
	assert.Equal(t, "the change contains the value of SERVER in a.txt", res.Failure)
	assert.Equal(t, fault.Policy, res.Origin)
	assert.Empty(t, res.Commit)
}

func TestFoldersWithoutMarksAreDropped(t *testing.T) {
	f := newFixture(t, nil)
	gittest.At(t, f.state).Write(map[string]string{
		"workspaces/" + f.cfg.Workspace.ID() + "/checkouts.v1/work/0/tree/.npmrc": token,
		"workspaces/other/checkouts.v1/proof-access/3/tree/.env":                  token,
		"jobs/setup1/0123/data/.netrc":                                            token,
		"jobs/caches1/0123-work/data/cargo/credentials.toml":                      token,
	})
	_, err := job.NewLocal(t.Context(), f.cfg)
	require.NoError(t, err)
	f.assertNotStored(token)
}

func TestAnArchiveKeepsNoSecretOfSetup(t *testing.T) {
	f := newFixture(t, map[string]string{".gitignore": ".npmrc\ndeps\n"}, env("TOKEN="+token))
	s := secretSetup(`mkdir deps; echo "key=$TOKEN" >.npmrc; tar czf deps/secret.tgz .npmrc; tar czf deps/harmless.tgz .gitignore; gzip <.npmrc >~/secret.gz`, "TOKEN")
	assert.Equal(t, "harmless.tgz\n", f.pass(job.Job{Setup: s, Command: "ls deps; test ! -e ~/secret.gz"}))
	assert.Contains(t, f.log.String(), "setup wrote the value of TOKEN to deps/secret.tgz, which is removed\n")
}
