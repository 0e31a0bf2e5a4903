package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/muster/muster/internal/testenv"
)

// TestMain lets the test binary stand in for programs that the tests need.
func TestMain(m *testing.M) {
	role := os.Getenv("SANDBOX_TEST_ROLE")
	if role == "" {
		goleak.VerifyTestMain(m)
	}
	if err := play(role, os.Args[1:]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func play(role string, args []string) error {
	switch role {
	case "host": // level, folder, script; until it is killed
		s, err := New(context.Background(), Config{Level: Level(args[0]), Env: os.Environ()})
		for fmt.Println("ready"); err == nil; {
			_, err = s.Run(context.Background(), script(s, args[1], args[2]))
		}
		return err
	case "serve": // network, address
		l, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		args[1] = l.Addr().String()
	}
	conn, err := net.Dial(args[0], args[1])
	if err == nil {
		_, err = io.WriteString(conn, "hello")
	}
	return err
}

// TestAsPlainUser runs the confinement tests again without root, if this is root.
func TestAsPlainUser(t *testing.T) {
	if os.Geteuid() != 0 {
		TestSecretsAreHidden(t)
		return
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("/tmp", "plain") // TMPDIR may be closed to others
	require.NoError(t, err)
	defer func() { require.NoError(t, os.RemoveAll(dir)) }()
	if err := os.Chown(dir, nobody, nobody); err != nil {
		testenv.Missing(t, "there is no second user: "+err.Error())
	}
	binary, err := os.ReadFile(self(t))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "test"), binary, 0o755))
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.v", "-test.skip=AsPlainUser")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir, "HOME="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: TestSecretsAreHidden")
}

func self(t *testing.T) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

// machineFixture is a user's machine: a home folder, a state dir, and a checkout in that.
type machineFixture struct {
	*Sandbox
	t                  *testing.T
	home, state, check string
}

func eachLevel(t *testing.T, levels []Level, test func(t *testing.T, m machineFixture)) {
	for _, level := range levels {
		t.Run(string(level), func(t *testing.T) { test(t, newMachine(t, level, nil)) })
	}
}

// newMachine plants files in the home folder; "-> x" makes a link. In env, ~ is that folder.
func newMachine(t *testing.T, level Level, files map[string]string, env ...string) machineFixture {
	home, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	m := machineFixture{t: t, home: home, state: home + "/.local/state/muster", check: home + "/.local/state/muster/checkouts/1"}
	require.NoError(t, os.MkdirAll(m.check, 0o700))
	for name, text := range files {
		path := filepath.Join(home, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
		}
	}
	all := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	for _, pair := range env {
		all = append(all, strings.ReplaceAll(pair, "~", home))
	}
	if m.Sandbox, err = New(t.Context(), Config{Level: level, Env: all, Hide: []string{m.state}}); err != nil {
		testenv.Missing(t, err.Error())
	}
	return m
}

func script(s *Sandbox, dir, text string, args ...string) Command {
	return Command{
		Args: append([]string{"bash", "-c", text, "bash"}, args...), Env: append(s.Env(false).List(), "TMPDIR="+dir),
		Dir: dir, Mounts: []Mount{{Path: dir, Write: true}},
	}
}

func (m machineFixture) run(c Command) (int, string) {
	m.t.Helper()
	var out strings.Builder
	c.Stdout, c.Stderr = &out, &out
	exit, err := m.Run(m.t.Context(), c)
	require.NoError(m.t, err)
	return exit, out.String()
}

func (m machineFixture) sh(text string, args ...string) (int, string) {
	m.t.Helper()
	return m.run(script(m.Sandbox, m.check, text, args...))
}

// as runs the test binary in the sandbox.
func (m machineFixture) as(role string, network bool, args ...string) (int, string) {
	m.t.Helper()
	c := script(m.Sandbox, m.check, `SANDBOX_TEST_ROLE=$1 GORACE=atexit_sleep_ms=0 "${@:2}"`, append([]string{role, self(m.t)}, args...)...)
	c.Read, c.Network = []string{self(m.t)}, network
	return m.run(c)
}
