package job

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/redact"
	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/workspace"
)

// run is one job in progress.
type run struct {
	*Local
	job     Job
	hooks   Hooks
	secrets redact.Redactor
	log     *jobLog
	// reporting lets an agent and its check take turns at [Hooks.Progress].
	reporting sync.Mutex
	// Setup's secrets are handed to the work too, or to Setup only.
	handedToBoth []redact.Secret
	setupOnly    []redact.Secret
	// setupIsPrivate says that a file of Setup's holds a secret of this job.
	setupIsPrivate bool

	checkout *workspace.Checkout
	dir      string // the checkout's path, without links
	ownHome  string // the same for its home folder, if it has one
	slot     string // a name for the checkout, which outlasts the job
	cache    *folder
	temp     *folder
	// isClean is [Result.Clean]. It is settled before the first command runs.
	isClean bool
}

func (r *run) do(ctx context.Context) (res Result, err error) {
	forSetup, err := r.valuesOf(r.job.Setup.Access)
	if err != nil {
		return Result{}, err
	}
	forWork, err := r.valuesOf(r.job.Access)
	if err != nil {
		return Result{}, err
	}
	// Each is hidden from both, since Setup may leave a value where the work finds it.
	r.secrets.Add(append(forSetup.secrets(), forWork.secrets()...)...)
	r.handedToBoth, r.setupOnly = splitSecrets(forSetup, forWork)
	forSetup.network = true

	release, err := r.acquire(ctx)
	defer func() { err = errors.Join(err, release(), r.log.finish()) }()
	if err != nil {
		return Result{}, err
	}
	if err := r.openCaches(ctx); err != nil {
		return Result{}, err
	}
	began := time.Now()
	if r.checkout.NeedsSetup() {
		limited, cancel := r.limitTime(ctx, 0)
		defer cancel()
		res, err = r.setUp(ctx, limited, forSetup)
		if err != nil || res.Failure != "" {
			return res, err
		}
	}
	// A wait for another job does not count toward this one's time.
	used := time.Since(began)
	done := r.toolchains().AwaitFirstBuild(ctx)
	defer done()
	limited, cancel := r.limitTime(ctx, used)
	defer cancel()
	rewritten := r.checkout.Rewritten()
	if r.job.Kind == KindSetup {
		err = r.snapshot(ctx, &res, accessValues{})
	} else {
		res, err = r.work(ctx, limited, forWork)
	}
	res.Rewritten = rewritten
	return res, err
}

// limitTime returns a context that ends with what is left of the job's timeout.
func (r *run) limitTime(ctx context.Context, used time.Duration) (context.Context, context.CancelFunc) {
	if r.job.Timeout <= 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, r.job.Timeout-used, errTimeout)
}

// work runs the job's command or agent under limited, and takes its snapshot.
func (r *run) work(ctx, limited context.Context, access accessValues) (Result, error) {
	if r.job.UndoRewrites {
		if err := r.checkout.PutBack(ctx, r.checkout.Rewritten()); err != nil {
			return Result{}, err
		}
	}
	started := false
	res, err := r.withAccess(access, func() (Result, error) {
		if r.hooks.BeforeWork != nil {
			if err := r.hooks.BeforeWork(ctx); err != nil {
				return Result{}, err
			}
		}
		started = true
		if r.job.Agent != nil {
			return r.callAgent(limited, access)
		}
		return r.bash(limited, r.job.Command, access)
	})
	if r.job.Kind != KindWork {
		return res, err
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err == nil || fault.OriginOf(err) == fault.Policy || isCheckError(err) {
		err = errors.Join(r.snapshot(ctx, &res, access), err)
	} else if started {
		var taken Result
		_ = r.snapshot(ctx, &taken, access) // the job's own error says more
		res.Commit = taken.Commit
		res.Tree = taken.Tree
	}
	return res, err
}

// pool names the checkouts and caches that a job uses. Nothing in one pool is
// visible from another, so a worker cannot taint a proof, nor find what a job
// with secrets left behind.
func (j Job) pool() string {
	name := "work"
	if j.isForProofs() {
		name = "proof"
	}
	if len(j.Access.Env)+len(j.Access.Files) > 0 {
		name += "-access"
	}
	return name
}

func (j Job) isForProofs() bool { return j.Kind == KindProof || j.Kind == KindSetup }

// acquire takes the job's caches, checkout and temporary folder. The caller
// releases them after an error too.
func (r *run) acquire(ctx context.Context) (release func() error, err error) {
	release = func() (err error) {
		if r.temp != nil {
			_ = r.temp.remove() // what stays is swept, or cleared by its next user
		}
		if r.checkout != nil {
			err = r.releaseCheckout()
		}
		if r.cache != nil {
			r.releaseCache(ctx, r.cache)
		}
		return err
	}
	pool := r.job.pool()
	var generation string
	r.cache, generation, err = r.acquireCache(ctx, pool)
	if err != nil {
		return release, fmt.Errorf("opening the build cache: %w", err)
	}
	stamp, err := r.stamp(ctx, generation)
	if err != nil {
		return release, err
	}
	r.checkout, err = r.cfg.Workspace.AcquireWith(ctx, r.job.Commit, workspace.AcquireOptions{
		Pool: pool, Stamp: stamp, Base: r.job.Base, Occasion: r.occasion(), Clean: r.job.Clean,
		UserExcludes: r.job.Kind == KindWork || r.job.Kind == KindAsk,
		Use:          r.job.use(), Keep: r.job.isForProofs(),
		Unread: r.job.Kind == KindWork, Mounted: r.box.Level() == sandbox.Bwrap,
	})
	if err != nil {
		return release, err
	}
	r.isClean = r.checkout.IsClean()
	r.dir, err = filepath.EvalSymlinks(r.checkout.Dir)
	if err != nil {
		return release, err
	}
	if r.checkout.Home != "" {
		r.ownHome, err = filepath.EvalSymlinks(r.checkout.Home)
		if err != nil {
			return release, err
		}
	}
	// The same checkout gets the same HOME and TMPDIR, which Go's test cache compares.
	r.slot = digest(r.dir)
	r.temp, err = lockFolder(ctx, filepath.Join(r.cfg.Dir, tempFolders, r.slot), exclusive)
	if err != nil {
		return release, fmt.Errorf("making a temporary folder: %w", err)
	}
	return release, r.openFolders()
}

func (r *run) releaseCheckout() error {
	if r.setupIsPrivate && r.checkout.ResetSetup(context.Background()) != nil {
		return r.checkout.Discard()
	}
	return r.checkout.Release()
}

// command returns all of a sandboxed command but its arguments and streams.
//
// Where the sandbox can move folders, every checkout is at one path, so that
// what a compiler cached in one is found from the next. An agent also has
// it at its own path, which is [agent.Task.Dir].
func (r *run) command(access accessValues, forAgent bool) sandbox.Command {
	checkout := r.checkoutMount(access)
	home := sandbox.Mount{Path: r.home(), At: "/muster/home", Write: true}
	temp := sandbox.Mount{Path: r.tmp(), At: "/tmp", Write: true}
	cache := sandbox.Mount{Path: r.cache.data(), At: "/muster/cache", Write: true}
	c := sandbox.Command{
		Dir:     r.box.Inside(checkout),
		Mounts:  []sandbox.Mount{checkout, home, temp, cache},
		Read:    append(r.tools.Readable(), r.checkout.Readable...),
		Network: access.network,
	}
	if forAgent {
		c.Read = append(c.Read, r.checkout.Dir)
		c.Mounts = append(c.Mounts, sandbox.Mount{Path: r.dir, Write: checkout.Write})
	}
	env := r.box.Env(access.network)
	env["HOME"] = r.box.Inside(home)
	env["TMPDIR"] = r.box.Inside(temp)
	r.toolchainEnv(env, access)
	if access.setup {
		env.Set(r.job.setupEnv()...)
	} else {
		env.Set(r.job.Env...)
	}
	env.Set(access.env...)
	c.Env = env.List()
	return c
}

func (r *run) checkoutMount(access accessValues) sandbox.Mount {
	return sandbox.Mount{Path: r.dir, At: "/muster/checkout/" + filepath.Base(r.dir), Write: r.job.Kind != KindAsk || access.setup}
}

func (r *run) progress(action string) {
	if r.hooks.Progress != nil {
		r.reporting.Lock()
		defer r.reporting.Unlock()
		r.hooks.Progress(oneLine(r.redact(action)))
	}
}

// redactLines makes each text one line that is safe to store.
func (r *run) redactLines(texts []string) (lines []string) {
	for _, text := range texts {
		lines = append(lines, oneLine(r.redact(text)))
	}
	return lines
}

// redact makes text safe to store.
func (r *run) redact(text string) string {
	return strings.ToValidUTF8(r.secrets.String(text), "\uFFFD")
}
