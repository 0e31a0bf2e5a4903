package odb_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/git"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/odb"
	"github.com/muster/muster/internal/testenv"
)

// randomPath draws from names that sort differently as a file and as a folder.
func randomPath(random *rand.Rand) string {
	names := []string{"a", "a.b", "a-", "a0", "é x"}
	var p string
	for range 1 + random.IntN(3) {
		p = path.Join(p, names[random.IntN(len(names))])
	}
	return p
}

// randomEdits returns edits of which none lies inside another. Some remove their path.
func randomEdits(t *testing.T, random *rand.Rand, db *odb.DB) (edits []odb.Entry) {
	for range 1 + random.IntN(8) {
		e := odb.Entry{Name: randomPath(random), Mode: []odb.Mode{0, odb.File, odb.File, odb.Exec, odb.Symlink}[random.IntN(5)]}
		overlaps := func(other odb.Entry) bool {
			return strings.HasPrefix(e.Name+"/", other.Name+"/") || strings.HasPrefix(other.Name, e.Name+"/")
		}
		if slices.ContainsFunc(edits, overlaps) {
			continue
		}
		if e.Mode != 0 {
			content := strings.Repeat("x\x00", random.IntN(4))
			id, err := db.Write("blob", int64(len(content)), strings.NewReader(content))
			require.NoError(t, err)
			e.ID = id
		}
		edits = append(edits, e)
	}
	return edits
}

// editIndex has git make the edits in its index, and returns the tree that it writes.
func editIndex(repo *gittest.Repo, edits []odb.Entry) string {
	add := []string{"update-index", "--add", "--replace"}
	for _, e := range edits {
		if e.Mode == 0 {
			repo.Git("rm", "-rqf", "--cached", "--ignore-unmatch", "--", e.Name)
		} else {
			add = append(add, "--cacheinfo", fmt.Sprintf("%s,%s,%s", e.Mode, e.ID, e.Name))
		}
	}
	repo.Git(add...)
	return repo.Git("write-tree")
}

// rawDiff returns what db finds changed, as `git diff-tree -r -z` prints it.
func rawDiff(t *testing.T, db *odb.DB, from, to odb.ID) string {
	none := strings.Repeat("0", len(to.String()))
	var out strings.Builder
	require.NoError(t, db.Diff(t.Context(), from, to, func(c odb.Change) {
		status := "M"
		switch {
		case c.Old.Mode == 0:
			status = "A"
		case c.New.Mode == 0:
			status = "D"
		case (c.Old.Mode == odb.Symlink) != (c.New.Mode == odb.Symlink):
			status = "T"
		}
		fmt.Fprintf(&out, ":%06o %06o %s %s %s\x00%s\x00",
			uint32(c.Old.Mode), uint32(c.New.Mode), cmp.Or(c.Old.ID.String(), none), cmp.Or(c.New.ID.String(), none), status, c.Path)
	}))
	return out.String()
}

func TestRandomTreesMatchGit(t *testing.T) {
	for seed, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			repo := gittest.New(t, nil, "--object-format="+format)
			db := odb.Open(filepath.Join(repo.Dir, ".git", "objects"), format, git.Cmd{Path: "git", Dir: repo.Dir, Env: gittest.Env(t)})
			defer db.Close()
			random := rand.New(rand.NewPCG(uint64(seed), 14))
			tree, err := db.Write("tree", 0, strings.NewReader(""))
			require.NoError(t, err)
			var commit odb.ID
			for round := range testenv.Size(40, 500) {
				edits := randomEdits(t, random, db)
				next, err := db.Edit(t.Context(), tree, edits)
				require.NoError(t, err)
				require.Equal(t, editIndex(repo, edits), next.String(), "round %d: %v", round, edits)
				require.Equal(t, repo.Git("diff-tree", "-r", "-z", tree.String(), next.String()), rawDiff(t, db, tree, next), "round %d", round)

				name := randomPath(random)
				found, _, err := db.Lookup(t.Context(), next, name)
				require.NoError(t, err)
				require.Equal(t, repo.Git("ls-tree", "--object-only", next.String(), "--", name), found.ID.String(), "round %d: %s", round, name)

				commit, err = db.WriteCommit(next, commit, "Test <test@example.com> 0 +0000", "edit")
				require.NoError(t, err)
				tree = next
			}
			repo.Git("fsck", "--strict", commit.String())
		})
	}
}
