package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// historyScript makes a project whose suite is check.sh, with a commit of each kind.
const historyScript = `
git init -q -b main .
git config user.name Test
git config user.email test@example.com
save() { git add -A; git commit -qm "$1"; }
echo 'echo hello' >app.sh
echo 'test "$(bash app.sh)" = hello' >check.sh
echo 'true' >unused.sh
save root
echo 'exit 1' >app.sh; save break
echo 'printf "hello\n"' >app.sh; save repair
git rm -q unused.sh; mkdir src; echo true >src/new.sh; chmod +x src/new.sh
echo '*.log' >.gitignore; echo kept >kept.log; git add -f kept.log; save move
echo Greets. >README.md; save document
echo 'echo goodbye' >app.sh; echo 'test "$(bash app.sh)" = goodbye' >check.sh; save contradict
echo '# Says goodbye.' >>app.sh; save comment
`

func bash(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func TestReplayCountsEachKindOfCommitAndContinues(t *testing.T) {
	repo := t.TempDir()
	bash(t, repo, historyScript)
	refs := bash(t, repo, "git for-each-ref")
	out := filepath.Join(t.TempDir(), "results.jsonl")
	args := []string{"-repo", repo, "-test", "bash check.sh", "-setup", "true", "-out", out, "-dir", t.TempDir()}
	outcomes := func() []string {
		results, err := readResults(out)
		require.NoError(t, err)
		var got []string
		for _, r := range results {
			got = append(got, bash(t, repo, "git log -1 --format=%s "+r.Commit)+" "+string(r.Outcome))
			if r.Outcome == parked {
				require.Contains(t, strings.Join(r.Reasons, "\n"), "check.sh")
			}
		}
		return got
	}

	require.NoError(t, run(t.Context(), append(args, "-commits", "1"), io.Discard))
	require.Equal(t, []string{"comment landed"}, outcomes())

	var printed bytes.Buffer
	require.NoError(t, run(t.Context(), args, &printed))
	require.Equal(t, []string{"comment landed", "contradict parked", "move landed", "repair uncounted", "break uncounted"}, outcomes())
	require.Regexp(t, `results.jsonl +3 +2 \(66.7%\) +1 +0 +0 +2\n$`, printed.String())
	require.Equal(t, refs, bash(t, repo, "git for-each-ref"))
}

func TestACommitThatMusterTurnsDownStillCounts(t *testing.T) {
	repo := t.TempDir()
	bash(t, repo, historyScript)
	out := filepath.Join(t.TempDir(), "results.jsonl")
	// Plain bash passes this command. As a proof it fails, at its first line.
	args := []string{"-repo", repo, "-test", "false; bash check.sh", "-out", out, "-commits", "1"}

	require.NoError(t, run(t.Context(), args, io.Discard))

	results, err := readResults(out)
	require.NoError(t, err)
	require.Len(t, results, 1)
	require.Equal(t, failed, results[0].Outcome)
	require.NotEmpty(t, results[0].Reasons)
}

func TestBadInputIsNamed(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("Some notes.\n"), 0o600))
	out := filepath.Join(dir, "results.jsonl")
	for want, args := range map[string][]string{
		"give -repo, -test and -out": {"-repo", dir},
		"quote the command":          {"-test", "go", "test"},
		"must be at least 1":         {"-repo", dir, "-test", "true", "-out", out, "-commits", "0"},
		"git fetch":                  {"-repo", dir, "-test", "true", "-out", out},
		"line 1 is not the result":   {"-repo", dir, "-test", "true", "-out", notes},
		"at least one result file":   {"-sum"},
	} {
		require.ErrorContains(t, run(t.Context(), args, io.Discard), want)
	}
}
