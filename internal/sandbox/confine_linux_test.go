package sandbox

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsAreHidden(t *testing.T) {
	planted := []string{
		".ssh/id_ed25519", ".aws/credentials", ".netrc", ".npmrc", ".cargo/credentials.toml", ".local/share/keyrings/login",
		".local/state/muster/runs/1/events.jsonl", ".local/state/muster/checkouts/2/file", "project/.env", "notes.txt", ".pyenv/netrc",
	}
	files := map[string]string{
		".cargo/bin/tool": "#!/bin/sh\necho tool ran", ".local/bin/x": "", "project/bin/x": "", ".pyenv/version": "3.99",
		".git-credentials": "-> .pyenv/netrc",
	}
	for _, name := range planted {
		files[name] = "planted-secret"
	}
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) {
			m := newMachine(t, level, files, "PATH=~:~/.cargo/bin:~/.local/bin:~/project/bin:"+os.Getenv("PATH"), "API_TOKEN=planted-secret")
			_, out := m.sh(`tool; cat "$1/.pyenv/version"`, m.home)
			require.Equal(t, "tool ran\n3.99", out, "toolchains beside the secrets are readable")
			for _, name := range planted {
				exit, out := m.sh(`cat "$1" || { ln -sf "$1" link && cat link; } || { ln "$1" hard && cat hard; }`, filepath.Join(m.home, name))
				assert.NotZero(t, exit, name)
				assert.NotContains(t, out, "planted-secret", name)
			}
			_, out = m.sh(`env; ls -R "$1"`, m.state)
			assert.NotContains(t, out, "planted-secret")
			assert.NotContains(t, out, "runs")
		})
	}
}

func TestWritesStayInside(t *testing.T) {
	eachLevel(t, levels, func(t *testing.T, m machineFixture) {
		exit, out := m.sh(`mkdir -p a/b && echo x >a/b/f && mv a/b/f g && ln g a/h && cat <<<y >g && cat <(cat a/h) >/dev/stdout`)
		require.Zero(t, exit, out)
		require.Equal(t, "y\n", out)

		readOnly := filepath.Join(m.home, "read-only")
		require.NoError(t, os.WriteFile(readOnly, []byte("kept"), 0o600))
		for _, path := range []string{m.home + "/new", m.state + "/new", m.check + "/../new", m.home + ".new", readOnly} {
			c := script(m.Sandbox, m.check, `echo x >"$1" || rm "$1"`, path)
			c.Read = []string{readOnly}
			exit, _ := m.run(c)
			assert.NotZero(t, exit, path)
		}
		data, err := os.ReadFile(readOnly)
		require.NoError(t, err)
		assert.Equal(t, "kept", string(data))

		c := script(m.Sandbox, m.check, `cat g; echo z >g`)
		c.Mounts[0].Write = false
		exit, out = m.run(c)
		assert.NotZero(t, exit)
		assert.Regexp(t, `^y\n`, out)
	})
}

func TestOutsideListenersAreOutOfReach(t *testing.T) {
	eachLevel(t, levels, func(t *testing.T, m machineFixture) {
		dir, err := os.MkdirTemp("", "")
		require.NoError(t, err)
		defer func() { require.NoError(t, os.RemoveAll(dir)) }()
		listen := func(network, address string) string {
			l, err := net.Listen(network, address)
			require.NoError(t, err)
			t.Cleanup(func() { _ = l.Close() })
			return l.Addr().String()
		}
		tcp := listen("tcp", "127.0.0.1:0")
		for _, abi := range []int{m.abi, min(m.abi, 1)} {
			m.abi = abi
			for _, target := range [][]string{
				{"tcp", tcp}, {"unix", listen("unix", dir+"/"+rand.Text()[:8])}, {"unix", listen("unix", "@"+rand.Text())},
			} {
				exit, out := m.as("dial", false, target...)
				assert.Equal(t, 1, exit, target)
				assert.Contains(t, out, "dial "+target[0])
			}
		}

		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		require.NoError(t, err)
		defer udp.Close()
		m.as("dial", false, "udp", udp.LocalAddr().String())
		_, err = udp.WriteTo([]byte("first"), udp.LocalAddr())
		require.NoError(t, err)
		buf := make([]byte, 5)
		_, _, err = udp.ReadFrom(buf)
		require.NoError(t, err)
		assert.Equal(t, "first", string(buf))

		exit, out := m.as("dial", true, "tcp", tcp)
		assert.Zero(t, exit, "with the network: %s", out)
	})
}

func TestPrivateLoopbackIsUp(t *testing.T) {
	eachLevel(t, []Level{Bwrap, LandlockNS}, func(t *testing.T, m machineFixture) {
		outside, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer outside.Close()
		exit, out := m.as("serve", false, "tcp", outside.Addr().String())
		assert.Zero(t, exit, out)
	})
}

func TestHostProcessIsOutOfSight(t *testing.T) {
	eachLevel(t, levels, func(t *testing.T, m machineFixture) {
		_, out := m.sh(`cat /proc/$1/cmdline /proc/$1/task/*/cmdline 2>/dev/null; id -u`, strconv.Itoa(os.Getpid()))
		assert.NotContains(t, out, filepath.Base(os.Args[0])+"\x00")
		assert.Contains(t, out, fmt.Sprintln(os.Geteuid()))

		// Its owner can read a file of mode 0 only with a capability.
		exit, _ := m.sh(`echo x >f && chmod 0 f && cat f`)
		assert.NotZero(t, exit)
		_, err := os.ReadDir(m.home)
		assert.NoError(t, err, "this process is not confined")
	})
}

func TestToolchainsUnderHome(t *testing.T) {
	const shim = "#!/bin/sh\nexec cat "
	files := map[string]string{
		".pyenv/shims/a": shim + `"$PYENV_ROOT/versions/3/v"`, ".pyenv/versions/3/v": "pyenv ",
		".asdf/shims/b": shim + `"$ASDF_DATA_DIR/installs/x/v"`, ".asdf/installs/x/v": "asdf ",
		".cargo/bin/c": shim + `"$RUSTUP_HOME/toolchains/v"`, ".rustup/toolchains/v": "rustup ",
		".local/share/mise/shims/d": shim + `"$MISE_DATA_DIR/installs/v"`, ".local/share/mise/installs/v": "mise ",
		".nvm/versions/node/20/bin/e": "-> ../lib/e", ".nvm/versions/node/20/lib/e": "#!/bin/sh\nprintf 'nvm '",
		".local/bin/f": "-> ../pipx/f/bin/f", ".local/pipx/f/pyvenv.cfg": "pipx ", ".local/pipx/f/bin/f": shim + `"$(dirname "$(readlink -f "$0")")/../pyvenv.cfg"`,
		"current": "-> sdk/1", "sdk/1/bin/g": shim + `"${0%/*}/../lib/v"`, "sdk/1/lib/v": "prefix ",
		"app/node_modules/.bin/h": "-> ../h/cli", "app/node_modules/h/cli": shim + `"${0%/*}/../dep/v"`, "app/node_modules/dep/v": "npm ",
		"goroot/VERSION": "goroot",
	}
	path := "PATH=~/.pyenv/shims:~/.asdf/shims:~/.cargo/bin:~/.local/share/mise/shims:~/.nvm/versions/node/20/bin:~/.local/bin:~/current/bin:~/app/node_modules/.bin:"
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) {
			_, out := newMachine(t, level, files, path+os.Getenv("PATH"), "GOROOT=~/goroot").sh(`a; b; c; d; e; f; g; h; cat "$GOROOT/VERSION"`)
			assert.Equal(t, "pyenv asdf rustup mise nvm pipx prefix npm goroot", out)
		})
	}
}

// A command that runs twice with one /tmp must not be able to steer the second
// run's mounts, when they lie under /tmp.
func TestMountsBelowAWritableFolder(t *testing.T) {
	m := newMachine(t, Bwrap, map[string]string{"tmp/kept": "", "target/kept": ""})
	require.NoError(t, os.Symlink(m.home+"/target", m.home+"/tmp/state"))
	c := script(m.Sandbox, m.check, `! mv /tmp/state /tmp/moved && ! touch /tmp/state/x && touch /tmp/state/checkout/x /tmp/y`)
	c.Dir, c.Mounts = "/", []Mount{{Path: m.home + "/tmp", At: "/tmp", Write: true}, {Path: m.check, At: "/tmp/state/checkout", Write: true}}
	exit, out := m.run(c)
	assert.Zero(t, exit, out)
	assert.FileExists(t, m.check+"/x")
	assert.NoDirExists(t, m.home+"/target/checkout")
}
