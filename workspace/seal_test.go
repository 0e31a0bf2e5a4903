package workspace_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/workspace"
)

func TestSetupRunsFromNothingWithoutAWholeSeal(t *testing.T) {
	w, base := start(t, gittest.New(t, files{".gitignore": "deps", "lock": "1"}))
	for _, damage := range []string{
		"rm ../../seal", ": >../../seal", "printf x | dd of=../../seal bs=1 seek=150 conv=notrunc", "rm ../../state", "rm -r ../../home",
		"mv ../../home ../../away; ln -s away ../../home", "true",
	} {
		c, err := w.AcquireWith(t.Context(), base, workspace.AcquireOptions{Pool: "work", Stamp: "v1", Occasion: "now"})
		require.NoError(t, err)
		require.True(t, c.NeedsSetup())
		require.True(t, c.IsClean())
		require.Equal(t, "lock\n", sh(t, c.Dir, "ls; ls -A "+c.Home))
		sh(t, c.Dir, "touch deps "+c.Home+"/tool")
		require.NoError(t, c.SetupDone(t.Context(), nil))
		sh(t, c.Dir, damage)
		require.NoError(t, c.Release())
	}
	c := acquire(t, w, base, "v1")
	require.False(t, c.NeedsSetup())
	require.False(t, c.IsClean(), "Setup ran on another occasion")
}

func TestWhatSetupOnlyToldGitIsNoRewrite(t *testing.T) {
	w, base := start(t, gittest.New(t, files{"a": "1", "lock": "1"}))
	c := acquire(t, w, base, "v1")
	sh(t, c.Dir, "git rm -q --cached a; echo 2 >lock")
	require.NoError(t, c.SetupDone(t.Context(), nil))
	require.Equal(t, []string{"lock"}, c.Rewritten())
	commit, _, err := c.Snapshot(t.Context(), workspace.SnapshotOptions{Rewritten: true})
	require.NoError(t, err)
	require.Equal(t, []string{"lock"}, changed(t, w, base, commit))
}
