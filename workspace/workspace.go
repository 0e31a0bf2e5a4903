package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/attributes"
	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workspace/internal/worktree"
)

// Config says which repository to work on, and for whom.
type Config struct {
	// Repo is a path in a local repository, or an HTTPS or SSH URL. A token
	// in the URL is used in place of Credentials, and never stored or printed.
	Repo string
	// Checkout is the user's clone of a Repo that is a URL, if they have one. Commits
	// follow its settings for their name and their signature.
	Checkout string
	// Dir is the root for stores and checkouts. Each owner and repository has a folder in it.
	Dir   string
	Owner string
	// Credentials opens a remote. Nil means anonymous access.
	Credentials CredentialSource
	// Env is the user's environment. It gives the path, the git identity and key, and
	// proxy and certificate settings. GIT_LFS_SKIP_SMUDGE=1 leaves Git LFS
	// files as pointers, MUSTER_LFS_HOSTS lists other hosts that an .lfsconfig may
	// name, MUSTER_SKIP_SUBMODULES=1 leaves submodules unfetched, and
	// MUSTER_SKIP_FILTERS lists, with commas, the git filters whose files may be
	// committed unfiltered.
	Env []string
	// MaxCheckouts bounds each pool; past it, Acquire waits. The default is 256.
	MaxCheckouts int
}

// Workspace is one owner's mirror of one repository.
type Workspace struct {
	objectsHandle

	cfg      Config
	origin   address
	local    localRepo // if origin is a path
	user     git.Cmd   // with the user's settings, on no repository
	store    store
	db       *odb.DB
	inUse    *flock.Flock // shared; objects are collected only when nobody holds it
	loans    *loans
	matching odb.Cache[matchKey, string]

	committer committer
	signing   sync.Mutex

	rules      userRules // if origin is a working tree
	excludes   worktree.Excludes
	attributes attributes.Reader
	lfs        lfsState
	fetched    atomic.Bool             // Fetch has brought the tags
	taggedRuns odb.Cache[string, bool] // those for which Obtain has
	carriers   carriers

	packing  errgroup.Group // at most one
	packedAt atomic.Int64   // db.Written() when it last started
	close    func() error
}

// objectsHandle gives the embedded field a name that is not exported.
type objectsHandle = objects.Handle

// Open prepares a workspace. It checks git's version and a local repository,
// and uses neither the network nor a credential. Close it when done.
func Open(ctx context.Context, cfg Config) (*Workspace, error) {
	origin, err := parseAddress(cfg.Repo)
	if err != nil {
		return nil, noRepo{err}
	}
	if cfg.Dir == "" {
		return nil, errors.New("open the workspace: Config.Dir is empty: name a folder for stores and checkouts")
	}
	program, err := findGit()
	if err != nil {
		return nil, err
	}
	cfg.Repo = origin.clean
	cfg.Env = slices.Clone(cfg.Env)
	cfg.MaxCheckouts = cmp.Or(max(cfg.MaxCheckouts, 0), 256)
	w := &Workspace{cfg: cfg, origin: origin, loans: newLoans(), user: git.Cmd{Path: program, Dir: "/", Env: git.Only(cfg.Env, settingsVars...)}}
	w.matching.Limit = 8 << 20
	w.taggedRuns.Limit = 1 << 10
	w.carriers.idle.Limit = 1 << 10
	w.packing.SetLimit(1)

	var g errgroup.Group
	var versionErr error
	g.Go(func() error {
		versionErr = checkVersion(ctx, w.user)
		return nil
	})
	if origin.local() {
		g.Go(func() (err error) {
			w.local, err = findLocal(ctx, w.user, origin.clean)
			if err == nil && !w.local.bare {
				w.rules, err = w.local.readRules(ctx, cfg.Env)
			}
			return err
		})
	}
	g.Go(func() error {
		w.committer = w.readCommitter(ctx)
		return nil
	})
	if err := g.Wait(); err != nil || versionErr != nil {
		return nil, cmp.Or(versionErr, err)
	}
	w.origin.clean = cmp.Or(w.local.dir, origin.clean)

	format := cmp.Or(w.local.format, "sha1")
	folder := w.ID()
	if format != "sha1" {
		folder += "-" + format
	}
	w.store, w.inUse, err = openStore(ctx, program, cfg.Env, filepath.Join(cfg.Dir, folder), format)
	if err != nil {
		return nil, fmt.Errorf("open the workspace in %s: %w", cfg.Dir, err)
	}
	w.excludes, err = w.storeExcludes()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the workspace in %s: %w", cfg.Dir, err), w.inUse.Unlock())
	}
	w.db = odb.Open(w.store.path("objects"), format, w.store.git)
	skipped := strings.Fields(strings.ReplaceAll(text.Getenv(cfg.Env, "MUSTER_SKIP_FILTERS"), ",", " "))
	w.attributes = attributes.Reader{DB: w.db, Git: w.store.git, Temp: w.store.path(tempFolder), SkippedFilters: skipped, User: w.rules.attributes}
	w.attributes.LFS = w.openLFS(skipped)
	w.objectsHandle = objects.NewHandle(&objects.Store{
		DB: w.db, Git: w.store.git, Attributes: w.attributes, Author: w.committer.name + " <" + w.committer.email + ">",
		DefaultBranch: func() string { return w.store.get(defaultBranchFile) },
	})
	w.close = sync.OnceValue(w.shutDown)
	return w, nil
}

// Close ends the workspace's processes. If nobody else has it open, it also
// clears out what has piled up. Calls after the first do nothing.
func (w *Workspace) Close() error { return w.close() }

func (w *Workspace) shutDown() error {
	_ = w.packing.Wait()
	w.loans.close()
	w.db.Close()
	err := w.inUse.Unlock()
	w.store.tidy(context.Background(), w.db.Written()+w.lfs.store.Written())
	return err
}

// URL returns the repository's URL without any credential, or its absolute path.
func (w *Workspace) URL() string { return w.origin.clean }

// ID returns a stable name for this owner and repository, safe in a path.
func (w *Workspace) ID() string { return digest(w.cfg.Owner, w.origin.clean) }

// digest names a list of strings in 32 hexadecimal digits.
func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

func findGit() (string, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", fmt.Errorf("git 2.38 or later is needed: install it: %w", err)
	}
	return program, nil
}

func checkVersion(ctx context.Context, cmd git.Cmd) error {
	out, err := cmd.Output(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return fmt.Errorf("%s is %q, and git 2.38 or later is needed: upgrade it", cmd.Path, git.Summary(out))
	}
	return nil
}
