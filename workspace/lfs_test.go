package workspace_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

const logo = "\x00the logo\r\n"

// withLogo returns a repository with logo.bin in LFS, as git-lfs would leave it.
func withLogo(t *testing.T, more files) *gittest.Repo {
	t.Helper()
	all := files{".gitattributes": gittest.LFSRules, "logo.bin": gittest.Pointer(logo), "a.txt": "plain\n"}
	for name, content := range more {
		all[name] = content
	}
	repo := gittest.New(t, all)
	repo.Write(files{".git/lfs/" + objectPath(logo): logo})
	return repo
}

func objectPath(content string) string {
	oid := gittest.OID(content)
	return filepath.Join("objects", oid[:2], oid[2:4], oid)
}

// stored returns where the one workspace under dir keeps an object.
func stored(t *testing.T, dir, content string) string {
	t.Helper()
	stores, err := filepath.Glob(filepath.Join(dir, "*", "store.v1"))
	require.NoError(t, err)
	require.Len(t, stores, 1)
	return filepath.Join(stores[0], "lfs", objectPath(content))
}

func fileIn(t *testing.T, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(data)
}

func TestLFSInALocalRepository(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, nil)
	gittest.WithLFS(t, repo.Dir, `git lfs track '*.bin' 'old.*'; echo '*.dos text eol=crlf' >>.gitattributes
		echo one >a.bin; echo two >b.bin; echo old >old.txt; echo late >late.dat; printf 'x\r\n' >x.dos
		git add -A; git commit -qm Start; echo uncommitted >wip.bin`)
	w := openWith(t, workspace.Config{Repo: repo.Dir, Env: withSettings(t, "[filter \"lfs\"]\nprocess = git-lfs filter-process\n")})
	base, err := w.FetchWorkingTree(t.Context())
	require.NoError(t, err)

	c := acquire(t, w, base.Commit, "")
	require.Equal(t, "one\ntwo\nuncommitted\nx\r\n", sh(t, c.Dir, "cat a.bin b.bin wip.bin x.dos; git status --porcelain"))
	require.Equal(t, "two\n", sh(t, c.Dir, "echo lost >b.bin; git checkout -q b.bin; cat b.bin"), "git-lfs finds the store's objects")
	sh(t, c.Dir, `echo more >>a.bin; mkdir d; echo new >'d/a b.bin'; chmod +x d/*; : >empty.bin; ln -s a.bin link.bin; cp b.bin copy.txt
		sed -i '/^old/d' .gitattributes; echo '*.dat filter=lfs -text' >>.gitattributes`)
	commit := snapshot(t, c)
	require.Equal(t, []string{".gitattributes", "a.bin", "copy.txt", "d/a b.bin", "empty.bin", "late.dat", "link.bin", "old.txt"}, changed(t, w, base.Commit, commit))
	require.NoError(t, w.Deliver(t.Context(), "done", commit))

	clone := gittest.CloneWithLFS(t, "file://"+repo.Dir, "done")
	for name, content := range (files{"a.bin": "one\nmore\n", "d/a b.bin": "new\n", "late.dat": "late\n", "wip.bin": "uncommitted\n"}) {
		require.Equal(t, content, fileIn(t, clone, name))
		require.Equal(t, gittest.Pointer(content), repo.Read("done", name))
	}
	require.Equal(t, "old\n", repo.Read("done", "old.txt"), "it has left LFS")
	require.Equal(t, onDisk(t, clone), onDisk(t, acquire(t, w, commit, "").Dir))
}

func TestLFSCheckoutsAreRecycled(t *testing.T) {
	t.Parallel()
	repo := withLogo(t, files{"fixture.txt": gittest.Pointer("no object"), "raw.bin": "committed without git-lfs"})
	dir := t.TempDir()
	pointers := openWith(t, workspace.Config{Repo: repo.Dir, Dir: dir, Env: append(gittest.Env(t), "GIT_LFS_SKIP_SMUDGE=1")})
	base := fetch(t, pointers)
	require.Equal(t, base, work(t, pointers, base, "grep -q ^oid logo.bin"))
	require.NoFileExists(t, stored(t, dir, logo))

	w := openWith(t, workspace.Config{Repo: repo.Dir, Dir: dir})
	look := func() (seen fs.FileInfo) {
		c := acquire(t, w, base, "")
		require.Equal(t, logo, fileIn(t, c.Dir, "logo.bin"))
		require.Equal(t, gittest.Pointer("no object")+"committed without git-lfs", sh(t, c.Dir, "cat fixture.txt raw.bin"))
		seen, err := os.Stat(filepath.Join(c.Dir, "logo.bin"))
		require.NoError(t, err)
		require.Equal(t, base, snapshot(t, c))
		return seen
	}
	require.Equal(t, look().ModTime(), look().ModTime(), "an unchanged file is not written again")
	require.Equal(t, base, work(t, w, base, "touch logo.bin"))
	require.NotEqual(t, base, work(t, w, base, "echo other >logo.bin"))
	require.NoError(t, os.WriteFile(stored(t, dir, logo), []byte("\x00the l0go\r\n"), 0o600))
	look() // the corrupt object is fetched again
}

func TestLFSNeedsNoGitLFS(t *testing.T) {
	bin := t.TempDir()
	for _, program := range []string{"git", "bash"} {
		require.NoError(t, os.Symlink(testenv.Program(t, program), filepath.Join(bin, program)))
	}
	repo := withLogo(t, nil)
	t.Setenv("PATH", bin)
	w, base := start(t, repo)
	c := acquire(t, w, base, "")
	require.Equal(t, logo, fileIn(t, c.Dir, "logo.bin"))
	require.Empty(t, sh(t, c.Dir, "git status --porcelain; echo new >logo.bin"))
	require.Equal(t, "new\n", read(t, w, snapshot(t, c), "logo.bin"))
}

func TestLFSObjectThatIsMissingOrCorrupt(t *testing.T) {
	t.Parallel()
	repo := withLogo(t, nil)
	w := openWith(t, workspace.Config{Repo: repo.Dir})
	for _, c := range []struct{ content, want string }{{"\x00the l0go\r\n", "is corrupt in"}, {"", "is not in"}} {
		path := filepath.Join(repo.Dir, ".git/lfs", objectPath(logo))
		require.NoError(t, os.Remove(path))
		if c.content != "" {
			require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))
		}
		_, err := w.Fetch(t.Context(), "")
		require.ErrorIs(t, err, workspace.ErrLFSObject)
		require.Regexp(t, `"logo.bin" \(\w+\) `+c.want+".* run `git lfs fetch`", err.Error())
	}
}

func TestWhatLFSDoesNotLetThrough(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := openWith(t, workspace.Config{Dir: dir, Repo: withLogo(t, files{"vault/.gitattributes": "*.key filter=git-crypt\n", "vault/a.key": "cipher"}).Dir})
	base := fetch(t, w)
	for script, want := range map[string]string{
		"printf '" + gittest.Pointer("made up") + "' >x.bin":                   `"x.bin" holds a Git LFS pointer whose object the repository does not have`,
		"git config -f .lfsconfig lfs.url https://lfs.invalid":                 ".lfsconfig says where Git LFS objects are sent",
		"echo '*.key filter=lfs' >vault/.gitattributes; echo raw >vault/b.key": `is under the git filter "git-crypt"`,
	} {
		require.Contains(t, refusal(t, w, base, script), want, script)
	}
	require.Equal(t, logo, read(t, w, work(t, w, base, "printf '"+gittest.Pointer(logo)+"' >copy.bin"), "copy.bin"))

	c := acquire(t, w, base, "")
	sh(t, c.Dir, "printf secret >key.bin; printf fine >fine.bin")
	commit, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{SkipRefused: true, Check: func(_ string, r io.Reader) error {
		if content, _ := io.ReadAll(r); string(content) == "secret" {
			return fault.Errorf(fault.Policy, "it holds a secret")
		}
		return nil
	}})
	require.NoError(t, err)
	require.Equal(t, []string{"fine.bin"}, changed(t, w, base, commit))
	require.NoFileExists(t, stored(t, dir, "secret"))
}

func TestLFSHidesNoTextFromAReader(t *testing.T) {
	t.Parallel()
	w, base := start(t, withLogo(t, nil))
	commit := work(t, w, base, `echo 'a.txt filter=lfs' >>.gitattributes; echo hidden >>a.txt; printf '\0' >logo.bin`)
	diff, err := objects.Of(w).Diff(t.Context(), ids.Commit(base), ids.Commit(commit))
	require.NoError(t, err)
	require.Contains(t, diff, "\n plain\n+hidden\n")
	require.Contains(t, diff, "\n+oid sha256:"+gittest.OID("\x00"))
}

func TestLFSMergesAndPatches(t *testing.T) {
	t.Parallel()
	repo := withLogo(t, nil)
	w, base := start(t, repo)
	ours := work(t, w, base, "echo ours >logo.bin")
	theirs := work(t, w, base, "echo theirs >logo.bin; echo '*.png filter=lfs' >>.gitattributes; echo new >new.png")
	merge, err := w.Apply(t.Context(), ours, base, theirs)
	require.NoError(t, err)
	require.Equal(t, []string{"logo.bin"}, merge.Conflicts)
	require.Equal(t, "ours\n", read(t, w, merge.Tree, "logo.bin"))
	require.Equal(t, "new\n", read(t, w, merge.Tree, "new.png"))

	patch, err := w.Patch(t.Context(), base, theirs)
	require.NoError(t, err)
	elsewhere, _ := start(t, repo)
	_, err = elsewhere.ApplyPatch(t.Context(), base, patch)
	require.ErrorIs(t, err, objects.ErrPatch, "its objects are nowhere that this store can reach")
	require.NoError(t, w.Deliver(t.Context(), "theirs", theirs))
	tree, err := elsewhere.ApplyPatch(t.Context(), base, patch)
	require.NoError(t, err)
	require.Equal(t, "theirs\n", read(t, elsewhere, tree, "logo.bin"))
}

func TestLFSInASubmodule(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t, files{"top.bin": gittest.Pointer(logo)})
	repo.Git("submodule", "add", "-q", withLogo(t, nil).Dir, "art")
	repo.Commit("Add art", files{".git/modules/art/lfs/" + objectPath(logo): logo})
	w, base := start(t, repo)
	c := acquire(t, w, base, "")
	require.Equal(t, logo+gittest.Pointer(logo), sh(t, c.Dir, "cat art/logo.bin top.bin"))
	require.Equal(t, base, snapshot(t, c))
}

func TestGCKeepsOnlyTheLFSObjectsOfKeptCommits(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := openWith(t, workspace.Config{Repo: withLogo(t, nil).Dir, Dir: dir})
	base := fetch(t, w)
	require.NoError(t, w.Keep(t.Context(), "run", work(t, w, base, "printf kept >a.bin")))
	work(t, w, base, "printf dropped >a.bin")
	require.NoError(t, w.Close())
	_, err := workspace.GC(t.Context(), dir, workspace.GCOptions{Env: gittest.Env(t)})
	require.NoError(t, err)
	require.FileExists(t, stored(t, dir, "kept"))
	require.FileExists(t, stored(t, dir, logo))
	require.NoFileExists(t, stored(t, dir, "dropped"))
}
