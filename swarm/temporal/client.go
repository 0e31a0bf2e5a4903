package temporal

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/muster/muster/fault"
)

// ErrConfig is in the chain when a [Config] or a [WorkerConfig] is wrong.
var ErrConfig = errors.New("bad Temporal settings")

// Config says where the fleet's task queue is. Only Address is required.
type Config struct {
	// Address is the server's host:port.
	Address string
	// Namespace must exist. The default is "default".
	Namespace string
	// TaskQueue joins coordinators to workers. The default is "muster".
	TaskQueue string
	// APIKey is sent with every call, and turns TLS on.
	APIKey string
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Patience is how long a coordinator waits for a server that has gone away
	// before its jobs fail. A worker waits as long for a coordinator to answer a
	// job's first request for budget, and 20 times as long for later ones. Set it
	// alike on all machines. The default is 30 seconds.
	Patience time.Duration
	// Waiting is told, once each time it happens, that no worker is listening.
	Waiting func(msg string)
	// Log is told of each job that a worker starts and ends, and gets the
	// warnings of Temporal's SDK. Nil discards them.
	Log *slog.Logger
}

// Client is a connection to a task queue. It is safe for concurrent use.
type Client struct {
	cfg   Config
	sdk   client.Client
	watch watch
}

const dialTimeout = 15 * time.Second

// Dial connects, and checks that the namespace exists. Its errors have origin infra.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	host, port, _ := net.SplitHostPort(cfg.Address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@") {
		// The address is left out, as a URL may hold a password.
		return nil, fault.Errorf(fault.Infra, "%w: the address must be host:port, such as localhost:7233", ErrConfig)
	}
	if cfg.Patience < 0 {
		return nil, fault.Errorf(fault.Infra, "%w: Patience is %s, and cannot be negative", ErrConfig, cfg.Patience)
	}
	cfg.Namespace = cmp.Or(cfg.Namespace, "default")
	cfg.TaskQueue = cmp.Or(cfg.TaskQueue, "muster")
	cfg.Patience = cmp.Or(cfg.Patience, 30*time.Second)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	options := client.Options{
		HostPort: cfg.Address, Namespace: cfg.Namespace,
		Logger:            log.NewStructuredLogger(slog.New(warnings{cfg.Log.Handler()})),
		ConnectionOptions: client.ConnectionOptions{TLS: cfg.TLS},
		// Nothing reads the reports that a worker would make about itself.
		WorkerHeartbeatInterval: -1, DisableWorkerEnvironmentInfo: true,
	}
	if cfg.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(cfg.APIKey)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	sdk, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fault.Errorf(fault.Infra, "connecting to Temporal at %s: %w", cfg.Address, err)
	}
	_, err = sdk.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: cfg.Namespace})
	if is[*serviceerror.NamespaceNotFound](err) {
		err = fmt.Errorf("%w: it has no namespace %q; create it, or name another", ErrConfig, cfg.Namespace)
	}
	if err != nil {
		sdk.Close()
		return nil, fault.Errorf(fault.Infra, "connecting to Temporal at %s: %w", cfg.Address, err)
	}
	return &Client{cfg: cfg, sdk: sdk}, nil
}

// Close ends the connection. Jobs in flight go on.
func (c *Client) Close() { c.sdk.Close() }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// warnings drops the SDK's chatter.
type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.Handler.WithAttrs(attrs)}
}
