package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/text"
)

// settingsVars let git find the user's settings.
var settingsVars = []string{"PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "SUDO_UID"}

// networkVars and networkSettings are all that a git with a token takes from the user.
var (
	networkVars = []string{
		"http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_PROXY_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR",
	}
	networkSettings = []string{
		"http.proxy", "http.proxyauthmethod", "http.proxysslcainfo", "http.sslcainfo", "http.sslcapath",
		"http.sslcert", "http.sslkey", "http.sslbackend", "http.version", "http.postbuffer",
	}
)

// repositoryVars would turn git to another repository, as they do inside a hook.
var repositoryVars = []string{
	"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH", "GIT_CONFIG",
}

// connection is the way to a repository for one fetch or push.
type connection struct {
	w    *Workspace
	to   address
	push bool
	cred Credential
}

// connect asks for the credential, if the origin needs one.
func (w *Workspace) connect(ctx context.Context, to address, push bool) (conn connection, err error) {
	conn = connection{w: w, to: to, push: push}
	switch {
	case to.local():
		return conn, nil
	case w.origin.token != "":
		conn.cred = Credential{Username: w.origin.user, Token: w.origin.token}
	case w.cfg.Credentials == nil:
		conn.cred = Credential{Token: w.origin.user}
	default:
		req := CredentialRequest{Owner: w.cfg.Owner, URL: w.origin.clean, Push: push}
		if w.origin.sameServer(to) {
			req.URL = to.clean
		}
		conn.cred, err = ask(ctx, w.cfg.Credentials, req)
		if err != nil {
			return connection{}, fault.Errorf(fault.Infra, "get a credential for %s: %w", req.URL, err)
		}
		conn.cred.Username = cmp.Or(conn.cred.Username, w.origin.user)
	}
	if !w.origin.sameServer(to) {
		conn.cred = Credential{userEnv: conn.cred.userEnv}
	}
	conn.cred.Token = strings.TrimSpace(conn.cred.Token)
	if strings.ContainsAny(conn.cred.Username+conn.cred.Token, "\r\n\x00") || len(conn.cred.Username+conn.cred.Token) > 32<<10 {
		return connection{}, fmt.Errorf("%w: the one for %s holds a line break or is too long", ErrCredential, to.clean)
	}
	return conn, nil
}

func ask(ctx context.Context, source CredentialSource, req CredentialRequest) (_ Credential, err error) {
	defer fault.Recover(&err, "the credential source")
	return source.Credential(ctx, req)
}

func (conn connection) username() string { return cmp.Or(conn.cred.Username, "x-access-token") }

// run runs one git process that talks to the repository. Its error holds no secret.
func (conn connection) run(ctx context.Context, stdin string, args ...string) (out string, err error) {
	own := conn.w.store.git
	switch {
	case conn.to.local():
		out, err = conn.w.user.Setenv("GIT_DIR="+conn.w.store.path()).Config("protocol.file.allow=always", "protocol.version=2").Input(stdin).Output(ctx, args...)
	case conn.cred.userEnv != nil:
		out, err = conn.asUser().Input(stdin).Output(ctx, args...)
	case conn.to.scheme == "ssh":
		out, err = conn.overSSH(ctx, own.Input(stdin), args)
	default:
		out, err = conn.overHTTP(ctx, own.Input(stdin), args)
	}
	if e, ok := errors.AsType[*git.Error](err); ok {
		return "", conn.explain(out, e)
	}
	return out, err
}

func (conn connection) asUser() git.Cmd {
	cmd := conn.w.store.git
	cmd.Env = slices.DeleteFunc(slices.Clone(conn.cred.userEnv), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains(repositoryVars, name) || name == "GIT_CURL_VERBOSE" ||
			strings.HasPrefix(name, "GIT_TRACE") || strings.HasPrefix(name, "MUSTER_")
	})
	if conn.cred.Username != "" {
		cmd = cmd.Config("credential.username=" + conn.cred.Username)
	}
	return cmd.Setenv("GIT_DIR="+conn.w.store.path(), "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
}

func (conn connection) overHTTP(ctx context.Context, cmd git.Cmd, args []string) (string, error) {
	env := conn.w.cfg.Env
	out, _ := conn.w.user.Output(ctx, "config", "-z", "--type=path", "--get-urlmatch", "http", conn.to.clean) // it fails if nothing is set
	users := git.ParseConfig(out)
	users["http.sslcainfo"] = cmp.Or(users["http.sslcainfo"], text.Getenv(env, "SSL_CERT_FILE"))
	settings := [][2]string{}
	for _, name := range networkSettings {
		if users[name] != "" {
			settings = append(settings, [2]string{name, users[name]})
		}
	}
	cmd = cmd.Setenv(git.Only(env, networkVars...)...).Setenv("GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:"+conn.to.scheme)
	if conn.cred.Token != "" {
		socket, done, err := offer("username=" + conn.username() + "\npassword=" + conn.cred.Token + "\n")
		if err != nil {
			return "", err
		}
		defer done()
		cmd.Files = []*os.File{socket}
		settings = append(settings, [2]string{"http.followRedirects", "false"},
			[2]string{"credential." + conn.to.scheme + "://" + conn.to.host + ".helper", `!f() { test "$1" != get || cat <&3; }; f`})
	}
	// Not on the command line, because a proxy's address may hold a password.
	for i, s := range settings {
		cmd = cmd.Setenv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s[1]))
	}
	return cmd.Setenv("GIT_CONFIG_COUNT="+strconv.Itoa(len(settings))).Output(ctx, args...)
}

// withKey runs under ssh-agent: it loads the key, runs git, and ends the agent.
const withKey = `trap 'kill $SSH_AGENT_PID' EXIT; trap 'exit 143' TERM
ssh-add -q - <&3 || { echo "the SSH key cannot be loaded" >&2; exit 128; }
"$@" 3<&-`

func (conn connection) overSSH(ctx context.Context, cmd git.Cmd, args []string) (string, error) {
	if conn.cred.SSHKey == "" && conn.cred.SSHAgent == "" {
		return "", fmt.Errorf("%w: %s needs an SSH key or agent, and none was given; a token needs an https URL", ErrCredential, conn.to.clean)
	}
	dir, err := os.MkdirTemp("", "muster-ssh-") // a socket's path must be short
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it holds nothing secret
	ssh := "ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o IdentityFile=/dev/null/none" +
		" -o ConnectTimeout=30 -o ServerAliveInterval=30"
	if conn.cred.KnownHosts != "" {
		hosts := filepath.Join(dir, "known_hosts")
		if err := os.WriteFile(hosts, []byte(conn.cred.KnownHosts+"\n"), 0o600); err != nil {
			return "", err
		}
		ssh += ` -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=\"$KNOWN_HOSTS\""`
		cmd = cmd.Setenv("KNOWN_HOSTS=" + hosts)
	}
	cmd = cmd.Setenv("GIT_SSH_COMMAND="+ssh, "GIT_SSH_VARIANT=ssh", "GIT_ALLOW_PROTOCOL=ssh")
	if conn.cred.SSHKey == "" {
		return cmd.Setenv("SSH_AUTH_SOCK="+conn.cred.SSHAgent).Output(ctx, args...)
	}
	socket, done, err := offer(strings.TrimSpace(conn.cred.SSHKey) + "\n")
	if err != nil {
		return "", err
	}
	defer done()
	cmd.Files = []*os.File{socket}
	cmd.Args = []string{"-a", filepath.Join(dir, "agent"), "sh", "-c", withKey, "sh", cmd.Path}
	cmd.Path = "ssh-agent"
	return cmd.Output(ctx, args...)
}

// offer returns a socket from which secret can be read once. Unlike a pipe or
// a file, it cannot be opened through /proc.
func offer(secret string) (socket *os.File, done func(), err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
		err = syscall.SetNonblock(fds[0], true) // so that Close ends a Write
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	ours := os.NewFile(uintptr(fds[0]), "credential")
	theirs := os.NewFile(uintptr(fds[1]), "credential")
	var writing sync.WaitGroup
	writing.Go(func() {
		_, _ = io.WriteString(ours, secret) // git reports a credential that did not arrive
		_ = ours.Close()
	})
	return theirs, func() {
		_ = theirs.Close()
		_ = ours.Close()
		writing.Wait()
	}, nil
}
