package mission_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
)

func TestUnitsThatAddToAUnionFileWorkOnceEach(t *testing.T) {
	r := newRig(t, map[string]string{".gitattributes": "CHANGES merge=union\n", "CHANGES": "start\n"})
	all := barrier(r.outside(), 3)
	worker := r.shellAgent()
	var opts mission.Options
	for _, id := range []string{"a", "b", "c"} {
		opts.Units = append(opts.Units, asks(id, all+"echo "+id+" >>CHANGES", "grep -qx "+id+" CHANGES"))
	}
	report := r.deliver(opts)
	assert.ElementsMatch(t, []string{"start", "a", "b", "c"}, strings.Fields(r.Read(report.Branch, "CHANGES")))
	assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, worker.called())
}

func TestAVersionFromTagsIsDelivered(t *testing.T) {
	r := newRig(t, map[string]string{"hook": "#!/bin/sh\n"})
	r.Git("tag", "-a", "-m", "First", "v1.2.3")
	r.Commit("Second", nil)
	report := r.deliver(mission.Options{Units: []mission.Unit{{
		ID: "version", Command: "cp hook .git/hooks/pre-commit && git describe >VERSION",
		Proofs: []string{"test -s VERSION", `test "$(git diff --name-only origin/main)" = VERSION`},
	}}})
	assert.Equal(t, r.Git("describe")+"\n", r.Read(report.Branch, "VERSION"))
}

func TestAProofCanCommitInAScratchRepository(t *testing.T) {
	r := newRig(t, nil)
	u := writes("unit")
	u.Proofs = append(u.Proofs, `cd "$(mktemp -d)" && git init -q && git -c user.useConfigOnly=true commit -q --allow-empty -m x`)
	r.deliver(mission.Options{Units: []mission.Unit{u}})
}

func TestWhatGitCannotCommitHereFailsByName(t *testing.T) {
	const commit = "1111111111111111111111111111111111111111"
	for command, want := range map[string]string{
		"echo raw >prod.key": `"prod.key" is under the git filter "git-crypt"`,
		"git update-index --add --cacheinfo 160000," + commit + ",lib": `"lib" is a new submodule`,
	} {
		r := newRig(t, map[string]string{".gitattributes": "*.key filter=git-crypt\n"})
		_, err := r.run(mission.Unit{ID: "unit", Command: "touch done; " + command, Proofs: []string{"test -e done"}})
		require.ErrorContains(t, err, want)
		assert.Empty(t, r.Git("branch", "--list", "muster/*"))
	}
}

func TestAFilterThatLandsMeanwhileStopsARawFile(t *testing.T) {
	r := newRig(t, nil)
	both := barrier(r.outside(), 2)
	_, err := r.run(
		mission.Unit{ID: "rule", Command: both + "echo '*.key filter=git-crypt' >.gitattributes", Proofs: []string{"test -s .gitattributes"}},
		mission.Unit{ID: "file", Command: both + "echo raw >prod.key", Proofs: []string{"test -s prod.key"}},
	)
	require.ErrorContains(t, err, `"prod.key" is under the git filter "git-crypt"`)
}
