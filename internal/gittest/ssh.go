package gittest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// SSHServer is a real sshd that lets one key in as the current user.
type SSHServer struct {
	URL        string
	Key        string // the private key
	KeyFile    string
	KnownHosts string // the server's line for a known_hosts file
	// Env is a GIT_SSH_COMMAND that stands for the settings of a user who can push.
	Env []string
}

// ServeOverSSH serves r until the test ends. It needs sshd and ssh-keygen.
func (r *Repo) ServeOverSSH() *SSHServer {
	t := r.t
	t.Helper()
	sshd := testenv.Program(t, "sshd")
	if os.Getuid() == 0 && runtime.GOOS == "linux" {
		must(t, os.MkdirAll("/run/sshd", 0o755)) // as root, sshd does not start without it
	}
	me, err := user.Current()
	must(t, err)
	hostKey := NewSSHKey(t)
	userKey := NewSSHKey(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	s := &SSHServer{
		URL:        fmt.Sprintf("ssh://%s@127.0.0.1:%d%s", me.Username, port, r.Dir),
		Key:        readFile(t, userKey),
		KeyFile:    userKey,
		KnownHosts: fmt.Sprintf("[127.0.0.1]:%d %s", port, readFile(t, hostKey+".pub")),
	}
	dir := At(t, t.TempDir())
	dir.Write(map[string]string{
		"known_hosts": s.KnownHosts,
		"sshd_config": fmt.Sprintf("HostKey %q\nAuthorizedKeysFile %q\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"+
			"KbdInteractiveAuthentication no\nAcceptEnv GIT_PROTOCOL\nSetEnv \"HOME=%s\"\n", hostKey, userKey+".pub", dir.Dir),
		"ssh_config": fmt.Sprintf("IdentityFile %q\nIdentitiesOnly yes\nUserKnownHostsFile %q\n", userKey, filepath.Join(dir.Dir, "known_hosts")),
	})
	s.Env = []string{fmt.Sprintf("GIT_SSH_COMMAND=ssh -F '%s'", filepath.Join(dir.Dir, "ssh_config"))}

	// One sshd for each connection, as under inetd: there is no port to race
	// for and no start-up to wait for.
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				socket, err := conn.(*net.TCPConn).File()
				if err != nil {
					t.Error(err)
					return
				}
				defer socket.Close()
				cmd := exec.CommandContext(t.Context(), sshd, "-i", "-e", "-f", filepath.Join(dir.Dir, "sshd_config"))
				cmd.Stdin = socket
				cmd.Stdout = socket
				_ = cmd.Run() // a refused client is an error to sshd
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return s
}

// NewSSHKey makes a key pair and returns the private key's path. The public key has ".pub" added.
func NewSSHKey(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	must(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "test", "-f", path).Run())
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}
