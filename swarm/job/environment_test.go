package job_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/swarm/job"
)

func TestCommandsRunAsInCI(t *testing.T) {
	f := newFixture(t, nil, env("CI=", "TERM=dumb", "COREPACK_INTEGRITY_KEYS="))
	j := cleanProof(setup(`echo "$CI ${COREPACK_INTEGRITY_KEYS+set}" >~/seen`), `cat ~/seen; echo "$CI $TERM"`)
	assert.Equal(t, "true set\ntrue xterm\n", f.pass(j))
	j.Constants = map[string]string{"CI": "no", "TERM": "vt100"}
	assert.Equal(t, "no set\nno vt100\n", f.pass(j))

	f.pass(proof(`cd "$TMPDIR" && git init -q && git -c user.useConfigOnly=true commit -q --allow-empty -m scratch`))
}

func TestJavaHasTheJobsFolders(t *testing.T) {
	testenv.Program(t, "java")
	for _, sandbox := range []string{"", "none"} {
		f := newFixture(t, nil, userEnv, level(sandbox), func(c *job.Config) { c.Dir = filepath.Join(t.TempDir(), `it's "odd"`) })
		j := proof(`"$JAVA_HOME/bin/java" -XshowSettings:properties -version 2>settings; ` +
			`grep -Fx "    user.home = $HOME" settings && grep -Fx "    java.io.tmpdir = $TMPDIR" settings && grep -Fx '    own = 1' settings`)
		j.Constants = map[string]string{"JAVA_TOOL_OPTIONS": "-Down=1"}
		f.pass(j)
	}
}

func TestNothingLeadsToTheWorkingTree(t *testing.T) {
	atAllLevels(t, func(t *testing.T, level func(*job.Config)) {
		var tree string
		f := newFixture(t, nil, level, func(c *job.Config) {
			tree = c.FilesDir
			outside := t.TempDir()
			for _, name := range []string{"bin/tool", ".venv/bin/installed", "node_modules/.bin/installed", "cli.sh"} {
				require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(tree, name)), 0o700))
				require.NoError(t, os.WriteFile(filepath.Join(tree, name), []byte("#!/bin/sh\necho working tree\n"), 0o700))
			}
			require.NoError(t, os.Symlink(tree+"/cli.sh", outside+"/linked"))
			require.NoError(t, os.Symlink(tree, outside+"/alias"))
			c.Env = append(c.Env, "VIRTUAL_ENV="+tree+"/.venv", "NODE_PATH=/usr/lib:"+tree+"/lib", "PYTHONPATH="+tree, "GOFLAGS=-modfile="+tree+"/x.mod -v",
				"PATH="+outside+"/alias/bin:"+tree+"/.venv/bin:"+tree+"/node_modules/.bin:"+outside+":"+os.Getenv("PATH"))
		})
		assert.NotContains(t, f.pass(job.Job{Command: "tool; installed; linked; true"}), "working tree")
		assert.NotContains(t, f.pass(proof("env")), tree)
		assert.Equal(t, "checkout\ncheckout\n", f.pass(proof(`mkdir bin; printf '#!/bin/sh\necho checkout\n' | tee bin/tool >cli.sh; chmod +x bin/tool cli.sh; `+
			`tool; linked; [[ $NODE_PATH == /usr/lib:$PWD/lib && $GOFLAGS == "-modfile=$PWD/x.mod -v" && -z $VIRTUAL_ENV ]]`)))
		if f.Level() != "none" {
			assert.NotEmpty(t, f.run(proof("cat "+tree+"/bin/tool")).Failure)
		}
	})
}

func TestAModuleThatAChangeRemovesIsNotFoundInTheWorkingTree(t *testing.T) {
	python := testenv.Program(t, "python3")
	venv := t.TempDir()
	out, err := exec.Command(python, "-m", "venv", "--without-pip", venv).CombinedOutput()
	require.NoError(t, err, "%s", out)
	sites, _ := filepath.Glob(venv + "/lib/python*/site-packages")
	require.Len(t, sites, 1)
	f := newFixture(t, map[string]string{"src/own.py": ""}, userEnv, level("none"), func(c *job.Config) {
		require.NoError(t, os.WriteFile(sites[0]+"/own.pth", []byte(c.FilesDir+"/src\n"), 0o600))
		c.Env = append(c.Env, "PATH="+venv+"/bin:"+os.Getenv("PATH"))
	})
	assert.Empty(t, f.pass(proof("python3 -c 'import own'")))
	assert.Contains(t, f.run(proof("rm src/own.py; python3 -c 'import own'")).Output, "No module named 'own'")
}
