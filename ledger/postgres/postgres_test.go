package postgres_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/ledger/ledgertest"
	"github.com/muster/muster/ledger/postgres"
)

var event = ledger.Batch{Log: "events", Entries: []ledger.Entry{{Type: "t", Data: []byte(`{"n":1}`)}}}

func execute(t testing.TB, url, sql string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	require.NoError(t, err)
}

func withOption(t testing.TB, rawURL, key, value string) string {
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	options := u.Query()
	options.Set(key, value)
	u.RawQuery = options.Encode()
	return u.String()
}

// emptySchema returns the URL of a schema that is dropped after the test.
func emptySchema(t testing.TB) string {
	server, name := testenv.Var(t, "MUSTER_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+name)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+name+" CASCADE") })
	return withOption(t, server, "search_path", name)
}

func open(t testing.TB, url string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func lease(t testing.TB, s ledger.Store) ledger.Lease {
	t.Helper()
	l, err := s.Lease(t.Context(), "run")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Release()) })
	return l
}

func count(t *testing.T, s ledger.Store, after uint64) (n int, err error) {
	for _, err := range s.Read(t.Context(), "run", "events", after) {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}

func awaitFree(t *testing.T, s ledger.Store) {
	t.Helper()
	require.Eventually(t, func() bool {
		held, err := s.Leased(t.Context(), "run")
		return err == nil && !held
	}, time.Minute, 20*time.Millisecond)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	ledgertest.Run(t, func(t *testing.T) ledger.Store { return open(t, emptySchema(t)) })
}

func TestCallersPoolWithAwkwardSettings(t *testing.T) {
	t.Parallel()
	ledgertest.Run(t, func(t *testing.T) ledger.Store {
		url := withOption(t, emptySchema(t), "default_transaction_isolation", "serializable")
		pool, err := pgxpool.New(t.Context(), withOption(t, url, "pool_max_conns", "1"))
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		s, err := postgres.New(t.Context(), pool)
		require.NoError(t, err)
		require.NoError(t, s.Close(), "the pool stays the caller's")
		return s
	})
}

func TestCommitsAreSyncedWhateverTheDefault(t *testing.T) {
	url := emptySchema(t)
	s := open(t, withOption(t, url, "synchronous_commit", "off"))
	execute(t, url, `ALTER TABLE muster_records ADD CHECK (current_setting('synchronous_commit') = 'on')`)
	_, err := s.Append(t.Context(), "run", event)
	require.NoError(t, err)
	l := lease(t, s)
	for range 2 {
		_, err = l.Append(t.Context(), event)
		require.NoError(t, err)
	}
}

func TestSchema(t *testing.T) {
	url := emptySchema(t)
	var openers errgroup.Group
	for range 4 {
		openers.Go(func() error {
			s, err := postgres.Open(t.Context(), url)
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	require.NoError(t, openers.Wait())

	lease(t, open(t, url))
	lease(t, open(t, emptySchema(t))) // the same run id in another schema
	held, err := open(t, withOption(t, url, "default_transaction_read_only", "on")).Leased(t.Context(), "run")
	require.NoError(t, err)
	assert.True(t, held)

	execute(t, url, "INSERT INTO muster_schema VALUES (2)")
	_, err = postgres.Open(t.Context(), url)
	assert.ErrorContains(t, err, "upgrade Muster")
}

func TestDamageIsReported(t *testing.T) {
	url := emptySchema(t)
	s := open(t, url)
	for _, sql := range []string{
		`UPDATE muster_records SET data = '{"n":2}' WHERE seq = 2`,
		`UPDATE muster_records SET time = time + '1 us' WHERE seq = 2`,
		`DELETE FROM muster_records WHERE seq = 1`,
		`DELETE FROM muster_records WHERE seq = 2`,
	} {
		for range 3 {
			_, err := s.Append(t.Context(), "run", event)
			require.NoError(t, err)
		}
		execute(t, url, sql)
		for after := range uint64(2) {
			_, err := count(t, s, after)
			assert.ErrorIs(t, err, ledger.ErrCorrupt, sql)
		}
		execute(t, url, "DELETE FROM muster_runs")
	}
}

// TestChild is a runner in another process. It appends when its input ends.
func TestChild(t *testing.T) {
	url := os.Getenv("LEDGER_URL")
	if url == "" {
		return
	}
	s := open(t, url)
	ttl, err := time.ParseDuration(os.Getenv("LEDGER_TTL"))
	require.NoError(t, err)
	s.LeaseTTL = ttl
	l := lease(t, s)
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	_, err = l.Append(t.Context(), event)
	fmt.Println(err)
}

func runner(t *testing.T, url, ttl string) (*exec.Cmd, io.Closer, *bufio.Reader) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "LEDGER_URL="+url, "LEDGER_TTL="+ttl)
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	output := bufio.NewReader(stdout)
	line, _ := output.ReadString('\n')
	require.Equal(t, "ready\n", line)
	return cmd, stdin, output
}

func TestDeadRunnerLosesTheLeaseBeforeItExpires(t *testing.T) {
	t.Parallel()
	url := emptySchema(t)
	s := open(t, url)
	cmd, _, _ := runner(t, url, "1h")
	_, err := s.Lease(t.Context(), "run")
	require.ErrorIs(t, err, ledger.ErrLeased)
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	awaitFree(t, s)
	lease(t, s)
}

func TestFollowingEndsWhenTheRunnerIsKilled(t *testing.T) {
	t.Parallel()
	url := emptySchema(t)
	s := open(t, url)
	cmd, _, _ := runner(t, url, "1h")
	_, err := s.Append(t.Context(), "run", event)
	require.NoError(t, err)
	for _, err := range ledger.Follow(t.Context(), s, "run", "events", 0) {
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Kill())
	}
	require.Error(t, cmd.Wait())
}

func TestWatchingAgainAfterALostConnection(t *testing.T) {
	t.Parallel()
	url := emptySchema(t)
	name := rand.Text()
	s := open(t, withOption(t, url, "application_name", name))
	lost, stop, err := s.Watch(t.Context(), name)
	require.NoError(t, err)
	defer stop()
	execute(t, url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE '%LISTEN%' AND application_name = '"+name+"'")
	_, stillOpen := <-lost
	assert.False(t, stillOpen)

	changes, stop, err := s.Watch(t.Context(), name)
	require.NoError(t, err)
	defer stop()
	_, err = open(t, url).Append(t.Context(), name, event)
	require.NoError(t, err)
	_, stillOpen = <-changes
	assert.True(t, stillOpen)
}

func TestPausedRunnerIsFenced(t *testing.T) {
	t.Parallel()
	url := emptySchema(t)
	s := open(t, url)
	cmd, stdin, output := runner(t, url, "3s")
	require.NoError(t, cmd.Process.Signal(syscall.SIGSTOP))
	awaitFree(t, s)
	_, err := lease(t, s).Append(t.Context(), event)
	require.NoError(t, err)

	require.NoError(t, cmd.Process.Signal(syscall.SIGCONT))
	require.NoError(t, stdin.Close())
	said, _ := io.ReadAll(output)
	require.NoError(t, cmd.Wait())
	assert.Contains(t, string(said), "the lease was lost")
	n, err := count(t, s, 0)
	require.NoError(t, err)
	assert.Equal(t, 1, n)
}

func TestIdleRunnerKeepsTheLease(t *testing.T) {
	t.Parallel()
	url := emptySchema(t)
	s := open(t, url)
	s.LeaseTTL = 4 * time.Second
	l := lease(t, s)
	execute(t, url, "SELECT pg_sleep(5)")
	_, err := l.Append(t.Context(), event)
	assert.NoError(t, err)
}

// relay stands between a store and the server, and can cut or swallow traffic.
type relay struct {
	url    string
	silent atomic.Bool
	cut    context.CancelFunc
}

func (r *relay) pump(to, from net.Conn) {
	defer to.Close()
	for buf := make([]byte, 4096); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if !r.silent.Load() {
			_, _ = to.Write(buf[:n])
		}
	}
}

func newRelay(t *testing.T, server string) *relay {
	config, err := pgx.ParseConfig(server)
	require.NoError(t, err)
	network, address := "tcp", net.JoinHostPort(config.Host, fmt.Sprint(config.Port))
	if strings.HasPrefix(config.Host, "/") {
		network, address = "unix", fmt.Sprintf("%s/.s.PGSQL.%d", config.Host, config.Port)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	ctx, cancel := context.WithCancel(t.Context())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	var pumps sync.WaitGroup
	r := &relay{url: withOption(t, withOption(t, server, "host", host), "port", port), cut: func() { cancel(); pumps.Wait() }}
	t.Cleanup(r.cut)
	pumps.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(ctx, func() { _ = client.Close() })
			if upstream, err := net.Dial(network, address); assert.NoError(t, err) {
				pumps.Go(func() { r.pump(upstream, client) })
				pumps.Go(func() { r.pump(client, upstream) })
			}
		}
	})
	return r
}

func TestServerGoesAway(t *testing.T) {
	for _, how := range []string{"closes", "falls silent"} {
		t.Run(how, func(t *testing.T) {
			url := emptySchema(t)
			r := newRelay(t, url)
			s := open(t, r.url)
			l := lease(t, s)
			_, err := l.Append(t.Context(), event)
			require.NoError(t, err)

			s.Timeout = 200 * time.Millisecond
			if r.silent.Store(true); how == "closes" {
				r.cut()
			}
			errs := make([]error, 6)
			_, errs[0] = l.Append(t.Context(), event)
			_, errs[1] = s.Append(t.Context(), "run", event)
			_, errs[2] = count(t, s, 0)
			_, errs[3] = s.Runs(t.Context())
			_, errs[4] = s.Lease(t.Context(), "run")
			_, errs[5] = s.Leased(t.Context(), "run")
			for call, err := range errs {
				assert.Equal(t, fault.Infra, fault.OriginOf(err), "call %d", call)
				assert.ErrorContains(t, err, "PostgreSQL", "call %d", call)
				assert.NotErrorIs(t, err, context.DeadlineExceeded, "call %d", call)
			}
			r.cut()

			back := open(t, url)
			awaitFree(t, back)
			records, err := lease(t, back).Append(t.Context(), event)
			require.NoError(t, err)
			assert.EqualValues(t, 2, records[0].Seq)
		})
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	// A server that hangs up on everyone.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	for _, pattern := range []string{
		"postgres://u:hunter2@HOST/db",
		"postgres://u@HOST/db?password=hunter2",
		"postgres://u:hunter2@HOST/db?sslmode=wrong",
		"postgres://u:x@hunter2@HOST/db",
		"postgres://HOST/hunter2@HOST/db",
		"postgres://u:hunter2%zz@HOST/db",
		"postgres://u@HOST/db?password=x#hunter2",
		"postgres:u:hunter2",
		"mysql://u:hunter2@HOST/db",
	} {
		url := strings.ReplaceAll(pattern, "HOST", listener.Addr().String())
		_, err := postgres.Open(t.Context(), url)
		require.Error(t, err, pattern)
		assert.NotContains(t, fmt.Sprintf("%+v %s", err, postgres.CleanURL(url)), "hunter2", pattern)
	}
}

func BenchmarkLeasedAppend(b *testing.B) {
	l := lease(b, open(b, emptySchema(b)))
	for b.Loop() {
		_, err := l.Append(b.Context(), event)
		require.NoError(b, err)
	}
}
