package temporal_test

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
)

// patience bounds every wait, so that a test that hangs says where.
const patience = 5 * time.Minute

func receive[T any](t testing.TB, c <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		require.FailNow(t, "gave up waiting for "+what)
		panic("unreachable")
	}
}

// text is a writer that can be read, and waited on, while it is written.
type text struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (w *text) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.buf.Write(p)
}

func (w *text) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.buf.String()
}

func (w *text) await(t testing.TB, part string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(w.String(), part) }, patience, 20*time.Millisecond, "no %q in:\n%s", part, w)
}

// process is a program in a process group of its own, killed when the test ends.
type process struct {
	cmd      *exec.Cmd
	out, log text
	ended    chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{cmd: cmd, ended: make(chan struct{})}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = true, &p.out, &p.log, 10*time.Second
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // see ProcessState
		close(p.ended)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			log := p.log.String()
			t.Logf("%s\n%.2000s\n%s", cmd, &p.out, log[max(0, len(log)-4000):])
		}
	})
	return p
}

func (p *process) kill() {
	select {
	case <-p.ended:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
		<-p.ended
	}
}

func (p *process) wait(t testing.TB) (exit int) {
	t.Helper()
	receive(t, p.ended, p.cmd.String())
	return p.cmd.ProcessState.ExitCode()
}

// ready waits until w has part, and reports false if the process ends first.
func (p *process) ready(t testing.TB, w *text, part string) (ok bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		select {
		case <-p.ended:
			return true
		default:
			ok = strings.Contains(w.String(), part)
			return ok
		}
	}, patience, 20*time.Millisecond, "no %q from %s", part, p.cmd)
	return ok
}

func listen(t testing.TB) (l net.Listener, port string) {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l, strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func freePort(t testing.TB) string {
	t.Helper()
	l, port := listen(t)
	require.NoError(t, l.Close())
	return port
}

// server is Temporal's development server, with a database that outlives a kill.
type server struct {
	*process
	dir, port string
}

func startServer(t testing.TB) *server {
	t.Helper()
	s := &server{dir: t.TempDir(), port: freePort(t)}
	s.restart(t)
	return s
}

func (s *server) address() string { return "127.0.0.1:" + s.port }

func (s *server) restart(t testing.TB) {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), testenv.Program(t, "temporal"), "server", "start-dev", "--headless",
		"--ip", "127.0.0.1", "--port", s.port, "--db-filename", filepath.Join(s.dir, "temporal.db"),
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	cmd.Env = []string{"HOME=" + s.dir}
	s.process = start(t, cmd)
	require.True(t, s.ready(t, &s.out, "Server:"), "the server did not start")
}

// database is a PostgreSQL server.
type database struct {
	*process
	dir, port string
	as        *syscall.Credential
}

const databasePassword = "pg-password-canary"

func startDatabase(t testing.TB) *database {
	t.Helper()
	initdb := testenv.Program(t, "initdb")
	dir, err := os.MkdirTemp("", "muster-pg-") //nolint:usetesting // a TempDir is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d := &database{dir: dir, port: freePort(t)}
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		require.NoError(t, os.Chown(dir, uid, gid))
		d.as = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	require.Zero(t, start(t, d.command(initdb, "--no-sync", "--auth", "trust", "--username", "muster")).wait(t))
	d.restart(t)
	return d
}

func (d *database) command(path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), path, append(args, "-D", "data")...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = d.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: d.as}
	return cmd
}

func (d *database) restart(t testing.TB) {
	t.Helper()
	p := start(t, d.command(testenv.Program(t, "postgres"), "-h", "127.0.0.1", "-p", d.port, "-k", ""))
	d.process = p
	t.Cleanup(func() { crash(t, p) })
	require.True(t, p.ready(t, &p.log, "ready to accept connections"), "PostgreSQL did not start")
}

// crash ends PostgreSQL with no checkpoint, so that it must recover. SIGKILL
// would leave its backends, each in a process group of its own, running.
func crash(t testing.TB, postgres *process) {
	t.Helper()
	_ = postgres.cmd.Process.Signal(syscall.SIGQUIT) // it may have ended
	postgres.wait(t)
}

func (d *database) url() string {
	return "postgres://muster:" + databasePassword + "@127.0.0.1:" + d.port + "/postgres?sslmode=disable"
}
