package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/agent/internal/install"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/redact"
	"github.com/muster/muster/internal/shell"
)

// maxGrantBytes bounds what is copied into every task's private HOME.
const maxGrantBytes = 32 << 20

// Grant is what the user hands to an agent that Muster knows nothing about,
// such as its key or its login. The values of Env, and the credentials in
// Files, are redacted from output and refused in a change.
type Grant struct {
	// Env holds NAME=value pairs.
	Env []string
	// Files are files or folders that it may read. Those under Home are also
	// copied to the same place in the private HOME.
	Files []string
	// Home is the user's home folder. It grants nothing by itself.
	Home string
	// Path is the user's PATH, in which the agent's program is looked for so
	// that its install can be made readable.
	Path string
}

func (g Grant) empty() bool { return len(g.Env) == 0 && len(g.Files) == 0 }

// Command returns the command that runs a bash script for a task, with all that
// g grants. It has the network if g grants anything. Files are read anew at
// each call, so a renewed login is picked up.
func (g Grant) Command(script string, t Task) (Command, error) {
	c := Command{
		Args:    []string{"bash", "-c", script},
		Env:     append([]string{"MUSTER_MODEL=" + t.Model.ID}, g.Env...),
		Network: !g.empty(),
		Home:    map[string][]byte{},
	}
	for _, pair := range g.Env {
		name, value, _ := strings.Cut(pair, "=")
		c.keepSecret(redact.Variable(name, value))
	}
	if words := strings.Fields(script); len(words) > 0 {
		if p, ok := install.Find(words[0], g.Path); ok {
			c.Read = p.Read
		}
	}
	for _, file := range scriptsIn(script) {
		if p, ok := install.Find(file, g.Path); !ok {
			c.Read = append(c.Read, file)
		} else if !slices.Contains(c.Read, file) {
			c.Read = append(c.Read, p.Read...)
		}
	}
	room := int64(maxGrantBytes)
	for _, file := range g.Files {
		if err := g.add(&c, file, &room); err != nil {
			return Command{}, fault.Errorf(fault.Infra, "handing %s to the agent: %w", file, err)
		}
	}
	return c, nil
}

// scriptsIn returns the programs and scripts that a command names by their
// absolute paths, as `python3 /opt/agent.py` does.
func scriptsIn(command string) (files []string) {
	calls, _ := shell.Calls(command) // bash reports what is wrong with it
	for _, call := range calls {
		for _, word := range call.Args {
			if info, err := os.Stat(word); filepath.IsAbs(word) && err == nil && info.Mode().IsRegular() && isProgram(info) {
				files = append(files, word)
			}
		}
	}
	return files
}

func (g Grant) add(c *Command, file string, room *int64) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	c.Read = append(c.Read, file)
	inHome, err := filepath.Rel(g.Home, file)
	copied := err == nil && filepath.IsLocal(inHome)
	return filepath.WalkDir(target, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() && !copied {
			return fs.SkipAll
		}
		if !d.Type().IsRegular() {
			return nil
		}
		if filepath.Base(filepath.Dir(path)) == ".claude" && d.Name() == ".credentials.json" {
			return fmt.Errorf("%s is Claude Code's stored login, which Anthropic lets no other software pass on; "+
				"%s, give --agent-env %s, and name only the other files that the agent needs", path, claudeLogIn, claudeTokenVar)
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		if info.Size() > *room {
			if !copied {
				return nil
			}
			return fmt.Errorf("more than %d MiB would be copied to its home folder; name only the files that it needs", maxGrantBytes>>20)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if holdsSecrets(info, path == target) {
			c.keepSecret(redact.File(path, data))
		}
		if copied {
			*room -= info.Size()
			c.Home[filepath.ToSlash(inHome+strings.TrimPrefix(path, target))] = data
		}
		return nil
	})
}

var (
	loginName  = regexp.MustCompile(`(?i)cred|auth|token|secret|key|\.env|\.pem$|rc$`)
	scriptName = regexp.MustCompile(`\.(sh|bash|py|[cm]?js|ts|rb|pl)$`)
)

// holdsSecrets tells a login from what else is granted. The lines of the agent's
// own program, or of its history, would match ordinary code and refuse a change.
func holdsSecrets(info fs.FileInfo, named bool) bool {
	return !isProgram(info) && (named || loginName.MatchString(info.Name()))
}

func isProgram(info fs.FileInfo) bool {
	return info.Mode()&0o111 != 0 || scriptName.MatchString(info.Name())
}

func (c *Command) keepSecret(secrets []redact.Secret) {
	for _, s := range secrets {
		c.Secrets = append(c.Secrets, s.Value)
	}
}
