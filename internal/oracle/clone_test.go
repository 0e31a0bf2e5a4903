package oracle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// clones runs commands as someone would who had just cloned the repository and run its setup.
type clones struct {
	t     *testing.T
	repo  string
	setup []string
	// env is added to the environment of every command.
	env []string
	// prepared maps a commit to a folder with a clone and a home folder, as setup left them.
	prepared map[string]string
}

// run runs a command on a commit, in a copy of the clone and home folder that no other command sees.
func (c *clones) run(commit, command string) (string, error) {
	original, err := c.prepare(commit)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(c.t.TempDir(), "copy")
	c.must("cp", "-Rp", original, dir)
	return c.bash(dir, command)
}

func (c *clones) prepare(commit string) (string, error) {
	if c.prepared[commit] != "" {
		return c.prepared[commit], nil
	}
	dir := c.t.TempDir()
	tree := filepath.Join(dir, "tree")
	require.NoError(c.t, os.Mkdir(filepath.Join(dir, "home"), 0o700))
	c.must("git", "clone", "-q", "--no-checkout", c.repo, tree)
	c.must("git", "-C", tree, "checkout", "-q", "--detach", commit)
	for _, command := range c.setup {
		_, err := c.bash(dir, command)
		if err != nil {
			return "", fmt.Errorf("setup %q: %w", command, err)
		}
	}
	c.prepared[commit] = dir
	return dir, nil
}

func (c *clones) bash(dir, command string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "bash", "-c", command)
	cmd.Dir = filepath.Join(dir, "tree")
	cmd.Env = append(plainEnv(filepath.Join(dir, "home")), c.env...)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%w %q", err, text)
	}
	return text, nil
}

func (c *clones) must(name string, args ...string) {
	cmd := exec.CommandContext(c.t.Context(), name, args...)
	cmd.Env = plainEnv(os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(c.t, err, "%s: %s", cmd, out)
}

func plainEnv(home string) []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "GIT_CONFIG_NOSYSTEM=1"}
}
