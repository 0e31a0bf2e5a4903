package workspace_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/workspace"
)

// sameAsGit runs script in a checkout of base and in the repository, which is
// at base, and checks that the snapshot is what `git add -A` makes, and that a
// checkout of it is what git checks out. It returns the snapshot.
func sameAsGit(t *testing.T, w *workspace.Workspace, repo *gittest.Repo, base, script string) string {
	t.Helper()
	commit := work(t, w, base, script)
	sh(t, repo.Dir, script)
	repo.Git("add", "-A")
	require.Equal(t, repo.Git("write-tree"), treeOf(t, w, commit), "%s\n%q", script, changed(t, w, base, commit))
	sh(t, repo.Dir, "find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +; git checkout-index -a")
	c := acquire(t, w, commit, "")
	require.Equal(t, onDisk(t, repo.Dir), onDisk(t, c.Dir), script)
	require.Empty(t, sh(t, c.Dir, "git status --porcelain"), script)
	require.Equal(t, commit, snapshot(t, c))
	return commit
}

func TestSnapshotsAndCheckoutsMatchGit(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{
		".gitignore": "*.log\n/build/\n!keep.log\n", "tracked.log": "old", "build/tracked": "old", "run.sh": "#!/bin/sh",
		"a/b/c": "c", "a.txt": "dot", "a-b": "dash", "file": "f", "dos.txt": "one\r\ntwo\r\n",
	})
	w, commit := start(t, repo)
	for _, script := range []string{
		`echo new >tracked.log; echo new >build/tracked; touch x.log keep.log build/y; mkdir -p n/m/empty; touch n/m/z.log n/m/z`,
		`chmod -x run.sh; chmod +x file; ln -s a/b link; ln -s /no/where dangling; seq 30000 | tr 1 '\0' >binary`,
		`touch -- ' sp ace ' -dash ':(top)colon' ':!x.log' '*' 'back\slash' $'new\nline' $'tab\t' 'é"quote' '[a]'`,
		`rm -r a file; echo now >a; mkdir file; touch file/in`,
		`rm a link; mkdir a link; touch a/x link/y; rm -r file; ln -s a file`,
		`mkdir -p p/q; echo '*' >p/q/.gitignore; touch p/q/r; echo '!*.log' >p/.gitignore; touch p/s.log`,
		`printf '*.bat eol=crlf\n*.txt text=auto\n*.id ident\n' >.gitattributes; printf 'a\r\nb\r\n' | tee w.bat >n.txt; echo '$Id$' >v.id`,
		`printf 'c\r\n' | tee -a w.bat n.txt >>dos.txt; echo more >>v.id`,
		`echo 'plain eol=crlf' >>.gitattributes; echo lf >plain`,
		`echo '*.txt text=auto' >.gitattributes; rm w.bat v.id plain`,
		`printf 'x\r\n' >>n.txt; printf 'x\r\n' >raw`,
		`find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +`,
	} {
		commit = sameAsGit(t, w, repo, commit, script)
	}
}

func TestRandomEditsMatchGit(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{".gitignore": "i\n"})
	w, commit := start(t, repo)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range testenv.Size(15, 1000) {
		script := "exec 2>/dev/null; set +e\n"
		for range 8 {
			path := "."
			for range 1 + random.IntN(3) {
				path += "/" + []string{"a", "a.b", "a0", "i"}[random.IntN(4)]
			}
			put := fmt.Sprintf("mkdir -p %s; rm -rf %s; ", filepath.Dir(path), path)
			script += []string{put + "echo " + strconv.Itoa(round) + " >", put + "echo x >", put + "ln -s none ", "rm -rf ", "chmod +x "}[random.IntN(5)] + path + "\n"
		}
		commit = sameAsGit(t, w, repo, commit, script+"true")
	}
}

func TestAWorkerCannotTurnItsCheckoutAgainstTheHost(t *testing.T) {
	t.Parallel()
	outside := gittest.At(t, t.TempDir())
	outside.Write(files{"trap": "#!/bin/sh\ntouch " + outside.Dir + "/fired; cat", "dir/precious": "mine"})
	untouched := onDisk(t, outside.Dir)
	w, base := start(t, gittest.New(t, files{"a": "1", "d/b": "2", ".gitignore": "*.o"}))
	c := acquire(t, w, base, "")
	clean := onDisk(t, c.Dir)
	require.NoError(t, c.Release())

	for script, want := range map[string][]string{
		`for h in pre-commit post-checkout post-index-change; do cp $O/trap .git/hooks/$h; done; git config core.fsmonitor $O/trap`: nil,
		`git config filter.x.clean $O/trap; git config filter.x.smudge $O/trap; echo '* filter=x' >.git/info/attributes; echo 2 >a`: {"a"},
		`rm -rf .git; echo "gitdir: $O/dir" >.git`:                                         nil,
		`rm -rf .git; ln -s $O/dir .git`:                                                   nil,
		`rm .git/config; mkfifo .git/config; touch .git/index.lock n`:                      {"n"},
		`git update-index --assume-unchanged a; echo 2 >a; git commit -qm x --allow-empty`: {"a"},
		`echo hidden >.git/info/exclude; touch hidden`:                                     {"hidden"},
		`rm .gitignore; mkfifo .gitignore d/.gitignore d/.gitattributes; touch d/n`:        {".gitignore", "d/n"},
		`mkdir n; mkfifo n/.gitignore; touch n/f`:                                          {"n/f"},
		`git init -q n; git -C n config core.fsmonitor $O/trap; touch n/f; git init -q d`:  {"n/f"},
		`rm -r d; ln -s $O/dir d`:                                                          {"d", "d/b"},
		`rm a; ln -s $O/dir/precious a`:                                                    {"a"},
		`cp -p a .t; printf 9 >a; touch -r .t a; rm .t`:                                    {"a"},
		`mkdir -p x.o/y; touch x.o/y/z n; chmod 0 x.o/y x.o n; chmod 500 d .`:              {"n"},
	} {
		commit := work(t, w, base, "O='"+outside.Dir+"'; "+script)
		require.Equal(t, want, changed(t, w, base, commit), script)
		c := acquire(t, w, base, "")
		require.Equal(t, clean, onDisk(t, c.Dir), script)
		require.Empty(t, sh(t, c.Dir, "git status --porcelain"), script)
		require.NoError(t, c.Release())
		require.Equal(t, untouched, onDisk(t, outside.Dir), script)
	}

	c = acquire(t, w, base, "")
	require.NoError(t, os.RemoveAll(c.Dir))
	require.NoError(t, os.Symlink(outside.Dir, c.Dir))
	_, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{})
	require.Equal(t, fault.Code, fault.OriginOf(err))
	require.NoError(t, c.Release())
	require.Equal(t, clean, onDisk(t, acquire(t, w, base, "").Dir))
	require.Equal(t, untouched, onDisk(t, outside.Dir))
}

func TestAnEditInTheSameClockTickIsSeen(t *testing.T) {
	w, commit := start(t, gittest.New(t, files{"a": "000"}))
	for i := 1; i < 100; i++ {
		c := acquire(t, w, commit, "")
		require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "a"), fmt.Appendf(nil, "%03d", i), 0o644))
		commit = snapshot(t, c)
		require.Equal(t, fmt.Sprintf("%03d", i), read(t, w, commit, "a"))
	}
}

func TestACommitWithAnUnsafePathIsNotCheckedOut(t *testing.T) {
	for _, name := range []string{"..", ".GIT"} {
		repo := gittest.New(t, files{"config": "x"}).Bare()
		tree := sh(t, repo.Dir, `printf '040000 tree %s\t`+name+`\n' $(git rev-parse HEAD^{tree}) | git mktree`)
		repo.Git("update-ref", "HEAD", repo.Git("commit-tree", "-m", "Unsafe", strings.TrimSpace(tree)))
		w, base := start(t, repo)
		_, err := w.Acquire(t.Context(), base, "work", "")
		require.ErrorContains(t, err, "not safe to check out")
	}
}

func TestSnapshotChecksBeforeItWrites(t *testing.T) {
	w, base := start(t, gittest.New(t, files{"a": "1", "same": "1"}))
	c := acquire(t, w, base, "")
	sh(t, c.Dir, "printf 2 >a; touch same; mkdir conf; printf KEY | tee .env >conf/key; ln -s KEY z")
	objects, seen, leak := onDisk(t, c.Readable[0]), files{}, errors.New("leak")
	opts := workspace.SnapshotOptions{Exclude: []string{"./.env", "conf/key"}, Check: func(path string, content io.Reader) error {
		data, err := io.ReadAll(content)
		if seen[path] = string(data); seen[path] == "KEY" {
			return leak
		}
		return err
	}}
	_, _, err := c.Snapshot(t.Context(), opts)
	require.Same(t, leak, err)
	require.Equal(t, files{"a": "2", "z": "KEY"}, seen)
	require.Equal(t, objects, onDisk(t, c.Readable[0]))

	sh(t, c.Dir, "rm z")
	commit, _, err := c.Snapshot(t.Context(), opts)
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, changed(t, w, base, commit))

	sh(t, c.Dir, "touch GIT~1")
	_, _, err = c.Snapshot(t.Context(), opts)
	require.ErrorContains(t, err, `refuse to check out "GIT~1"`)

	sh(t, c.Dir, "mv GIT~1 huge")
	require.NoError(t, os.Truncate(filepath.Join(c.Dir, "huge"), 3<<30))
	_, _, err = c.Snapshot(t.Context(), opts)
	require.ErrorContains(t, err, "huge: it has 3221225472 bytes")
	require.Equal(t, fault.Code, fault.OriginOf(err))
}

func TestSetupKeepsItsIgnoredPathsAndNoOthers(t *testing.T) {
	ctx := t.Context()
	w, base := start(t, gittest.New(t, files{".gitignore": "deps\n*.o\nconf/\n", "lock": "1", "src/a": "1"}))
	setUp := func(commit, stamp, script string) *workspace.Checkout {
		t.Helper()
		c := acquire(t, w, commit, stamp)
		require.True(t, c.NeedsSetup())
		sh(t, c.Dir, script)
		require.NoError(t, c.SetupDone(ctx, []string{"conf/key"}))
		return c
	}
	list := func(c *workspace.Checkout) string {
		return strings.Join(strings.Fields(sh(t, c.Dir, "find * -type f | sort")), " ")
	}
	const install = "test ! -e deps; test ! -e src/deps; mkdir -p deps src/deps new/deps conf; touch {.,src,new}/deps/x conf/key"
	c := setUp(base, "v1", install)
	sh(t, c.Dir, "touch a.o new/b.o; echo 2 >src/a; sed -i.o /deps/d .gitignore")
	next := snapshot(t, c)
	require.Equal(t, []string{".gitignore", "src/a"}, changed(t, w, base, next))

	c = acquire(t, w, base, "v1")
	require.False(t, c.NeedsSetup())
	require.Equal(t, "deps/x lock new/deps/x src/a src/deps/x", list(c))
	require.NoError(t, c.ResetSetup(ctx))
	require.True(t, c.NeedsSetup())
	require.Equal(t, "lock src/a", list(c))
	require.NoError(t, c.Release())

	require.NoError(t, setUp(base, "v1", install).Release())
	c = setUp(base, "v2", install) // another stamp starts clean
	sh(t, c.Dir, "rm -r deps")
	require.NoError(t, c.Release())
	require.NoError(t, setUp(base, "v2", install).Discard()) // so does one that lost a kept path

	c = setUp(base, "v2", install+"; echo 2 >lock; touch made; rm src/a")
	sh(t, c.Dir, "touch mine")
	require.Equal(t, []string{"mine"}, changed(t, w, base, snapshot(t, c)))
	c = acquire(t, w, base, "v2")
	require.True(t, c.NeedsSetup(), "what Setup made outside ignored paths is gone")
	require.Equal(t, "lock src/a", list(c), "Setup runs from nothing")
	sh(t, c.Dir, install)
	require.NoError(t, c.SetupDone(ctx, []string{"conf/key"}))
	require.NoError(t, c.Release())
	c = acquire(t, w, base, "v2")
	require.False(t, c.NeedsSetup())
	require.Equal(t, "deps/x lock new/deps/x src/a src/deps/x", list(c))
}

func TestCheckoutsAreRecycled(t *testing.T) {
	ctx := t.Context()
	cfg := workspace.Config{Repo: gittest.New(t, files{"d/same": "1", "d/other": "1"}).Dir, Dir: t.TempDir(), MaxCheckouts: 2}
	w := openWith(t, cfg)
	base := fetch(t, w)
	next := work(t, w, base, "echo 2 >d/other")
	first, second := acquire(t, w, base, ""), acquire(t, w, next, "")
	proof, err := w.Acquire(ctx, base, "proof", "")
	require.NoError(t, err)
	require.NotContains(t, []string{first.Dir, second.Dir}, proof.Dir)
	full, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err = w.Acquire(full, base, "work", "")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	before, err := os.Stat(filepath.Join(second.Dir, "d/same"))
	require.NoError(t, err)
	require.NoError(t, errors.Join(first.Release(), second.Release(), proof.Release(), w.Keep(ctx, "run", next), w.Close()))

	w = openWith(t, cfg)
	c := acquire(t, w, next, "")
	require.Equal(t, second.Dir, c.Dir, "the nearest is chosen")
	acquire(t, w, base, "")
	require.NoError(t, c.Release())
	after, err := os.Stat(filepath.Join(acquire(t, w, base, "").Dir, "d/same"))
	require.NoError(t, err)
	require.Equal(t, before.ModTime(), after.ModTime())
}

func TestThirtyTwoAtOnce(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"a": "1"})
	cfg := workspace.Config{Repo: repo.Dir, Dir: t.TempDir(), Env: gittest.Env(t)}
	g, ctx := errgroup.WithContext(t.Context())
	for i := range 32 {
		g.Go(func() error {
			w, err := workspace.Open(ctx, cfg)
			if err != nil {
				return err
			}
			defer w.Close()
			base, err := w.Fetch(ctx, "")
			if err != nil {
				return err
			}
			commit, err := unit(ctx, w, base.Commit, "a", strconv.Itoa(i))
			if err != nil {
				return err
			}
			_, err = workspace.GC(ctx, cfg.Dir, workspace.GCOptions{})
			return errors.Join(err, w.Deliver(ctx, "muster/"+strconv.Itoa(i), commit), w.Share(ctx, "run", base.Commit))
		})
	}
	require.NoError(t, g.Wait())
	for i := range 32 {
		require.Equal(t, strconv.Itoa(i), repo.Read("muster/"+strconv.Itoa(i), "a"))
	}
}

// unit does all that a run does with git for one unit that writes one file, and returns the new tip.
func unit(ctx context.Context, w *workspace.Workspace, tip, path, content string) (string, error) {
	c, err := w.Acquire(ctx, tip, "work", "")
	if err != nil {
		return "", err
	}
	writeErr := os.WriteFile(filepath.Join(c.Dir, path), []byte(content), 0o644)
	snap, _, err := c.Snapshot(ctx, workspace.SnapshotOptions{})
	if err := errors.Join(writeErr, err, c.Release(), w.Keep(ctx, "run", snap)); err != nil {
		return "", err
	}
	if _, err := w.Changes(ctx, tip, snap); err != nil {
		return "", err
	}
	if c, err = w.Acquire(ctx, snap, "proof", ""); err != nil {
		return "", err
	}
	merge, err := w.Apply(ctx, tip, tip, snap)
	if err := errors.Join(err, c.Release()); err != nil {
		return "", err
	}
	if tip, err = w.Commit(ctx, merge.Tree, tip, "Land"); err != nil {
		return "", err
	}
	return tip, w.Keep(ctx, "run", tip)
}

// victim lands units, and prints each once it is kept, until it is killed.
func victim(repo, dir string) {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	fmt.Println("started")
	w, err := workspace.Open(ctx, workspace.Config{Repo: repo, Dir: dir, Env: os.Environ()})
	check(err)
	base, err := w.Fetch(ctx, "")
	check(err)
	for i, tip := 0, base.Commit; ; i++ {
		tip, err = unit(ctx, w, tip, fmt.Sprintf("d%d/new", i%10), tip)
		check(err)
		fmt.Println(tip)
	}
}

func TestAKilledProcessLeavesNothingToRepair(t *testing.T) {
	t.Parallel()
	tree := files{}
	for i := range 100 {
		tree[fmt.Sprintf("d%d/f%d", i%10, i)] = strconv.Itoa(i)
	}
	repo, dir := gittest.New(t, tree), t.TempDir()
	for round := range testenv.Size(8, 300) {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(gittest.Env(t), "WORKSPACE_TEST_VICTIM="+repo.Dir, "WORKSPACE_TEST_DIR="+dir), os.Stderr
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		lines, kept := bufio.NewScanner(out), ""
		for range 1 + round%3 {
			require.True(t, lines.Scan())
			kept = strings.TrimPrefix(lines.Text(), "started")
		}
		time.Sleep(rand.N(30 * time.Millisecond)) // to vary the instant
		require.NoError(t, cmd.Process.Kill())
		require.Error(t, cmd.Wait())

		w := openWith(t, workspace.Config{Repo: repo.Dir, Dir: dir})
		c := acquire(t, w, fetch(t, w), "")
		require.Equal(t, onDisk(t, repo.Dir), onDisk(t, c.Dir))
		if kept != "" {
			require.Contains(t, changed(t, w, c.Commit, kept), "d0/new")
		}
		require.NoError(t, errors.Join(c.Release(), w.Close()))
	}
}

func TestDamagedStateIsRebuilt(t *testing.T) {
	repo := gittest.New(t, files{"d/a": "1"})
	w, base := start(t, repo)
	for _, damage := range []string{": >../../state", "printf x | dd of=../../state bs=1 seek=150 conv=notrunc", "rm ../../state", `rm -rf "$PWD"`, "rm -rf ../../clone"} {
		c := acquire(t, w, base, "")
		require.Equal(t, onDisk(t, repo.Dir), onDisk(t, c.Dir))
		sh(t, c.Dir, "echo 2 >d/a; touch d/b; "+damage)
		require.NoError(t, c.Release())
	}
	require.Equal(t, onDisk(t, repo.Dir), onDisk(t, acquire(t, w, base, "").Dir))
}

func TestATornObjectIsWrittenAgain(t *testing.T) {
	w, base := start(t, gittest.New(t, files{"a": "1"}))
	c := acquire(t, w, base, "")
	id := strings.TrimSpace(sh(t, c.Dir, "echo 2 >a; git hash-object a"))
	gittest.At(t, c.Readable[0]).Write(files{id[:2] + "/" + id[2:]: ""})
	require.Equal(t, "2\n", read(t, w, snapshot(t, c), "a"))
}

func TestFilesBesideAKeptPathAreSeen(t *testing.T) {
	w, base := start(t, gittest.New(t, files{".gitignore": "deps", "src/a": "1"}))
	c := acquire(t, w, base, "v1")
	sh(t, c.Dir, "mkdir -p src/new/deps")
	require.NoError(t, c.SetupDone(t.Context(), nil))
	require.NoError(t, c.Release())
	for range 3 {
		c = acquire(t, w, base, "v1")
		require.Equal(t, "deps\n", sh(t, c.Dir, "ls src/new; touch src/new/f"))
		require.Equal(t, []string{"src/new/f"}, changed(t, w, base, snapshot(t, c)))
	}
}
