package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
)

// Level is a way of confining a command.
type Level string

// The levels, strongest first.
const (
	// Bwrap gives the command its own mounts, processes and network.
	Bwrap Level = "bwrap"
	// LandlockNS limits its files, and gives it its own processes and network.
	LandlockNS Level = "landlock+ns"
	// Landlock limits its files and sockets, and needs no namespace.
	Landlock Level = "landlock"
	// Seatbelt is the sandbox of macOS.
	Seatbelt Level = "sandbox-exec"
	// None only cleans the environment and kills what the command leaves running.
	None Level = "none"
)

// Config says which sandbox to make.
type Config struct {
	// Level is the one to use. Empty or "auto" takes the strongest that works,
	// which is never [None].
	Level Level
	// Env is the user's environment. It says where the toolchains are.
	Env []string
	// Hide lists paths that stay invisible even inside a readable folder. What
	// a command is granted below one of them is still visible.
	Hide []string
}

// Sandbox runs commands, any number at once.
type Sandbox struct {
	level Level
	env   Environ
	view  view
	bash  string
	bwrap string
	abi   int // Landlock's version

	limits Limits
}

// Mount is a folder that a command may use.
type Mount struct {
	Path string
	// At is where the command finds it, at a level that can move folders: see
	// [Sandbox.Inside]. Empty means at Path.
	At    string
	Write bool
}

// Command is a process, and all that it may use beyond system and toolchains.
type Command struct {
	// Args[0] is looked for in the PATH of Env.
	Args []string
	// Env is the whole environment.
	Env []string
	// Dir is the working folder, as the command sees it.
	Dir string
	// Mounts have absolute paths without symbolic links, and do not nest.
	Mounts []Mount
	// Read lists more files and folders to make readable, if they exist.
	Read []string
	// Network shares the machine's network.
	Network bool
	// Stdin may still be in a Read when Run returns. Nil streams are empty.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// New finds the toolchains, and proves by running a command that the level
// works on this machine. Keep the result: that takes some milliseconds.
func New(ctx context.Context, cfg Config) (*Sandbox, error) {
	try := levels
	if cfg.Level != "" && cfg.Level != "auto" {
		if cfg.Level != None && !slices.Contains(levels, cfg.Level) {
			return nil, fault.Errorf(fault.Infra, "there is no sandbox %q on this system; use auto, none or one of %v", cfg.Level, levels)
		}
		try = []Level{cfg.Level}
	}
	s := &Sandbox{env: ParseEnv(cfg.Env)}
	s.env.addGoSettings()
	s.bash = s.env.Find("bash")
	if s.bash == "" {
		return nil, fault.Errorf(fault.Infra, "bash is not on PATH; install it, since it runs every command")
	}
	limits, err := FindLimits(s.env)
	if err != nil {
		return nil, err
	}
	s.limits = limits
	s.bwrap = s.env.Find("bwrap")
	s.abi = landlockABI()
	s.view = hostView(s.env, cfg.Hide)
	var reasons []string
	for _, s.level = range try {
		err := s.probe(ctx)
		if err == nil {
			return s, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		reasons = append(reasons, fmt.Sprintf("%s: %v", s.level, err))
	}
	return nil, fault.Errorf(fault.Infra, "no sandbox can be had here (%s); install bubblewrap and allow user namespaces, "+
		"or run commands unconfined with --sandbox none", strings.Join(reasons, "; "))
}

func (s *Sandbox) probe(ctx context.Context) error {
	var out bytes.Buffer
	exit, err := s.Run(ctx, Command{Args: []string{s.bash, "-c", ":"}, Dir: "/", Stderr: &out})
	if err == nil && exit != 0 {
		err = errors.New("bash does not run in it: " + strings.TrimSpace(out.String()))
	}
	return err
}

// Level returns the level in use.
func (s *Sandbox) Level() Level { return s.level }

// Host returns the user's environment, with what `go env -w` has stored.
func (s *Sandbox) Host() Environ { return s.env }

// Inside returns the path at which a command finds m.
func (s *Sandbox) Inside(m Mount) string {
	if s.level == Bwrap && m.At != "" {
		return m.At
	}
	return m.Path
}

// Hides reports whether an absolute path of this machine is out of c's sight.
func (s *Sandbox) Hides(path string, c Command) bool {
	path, _ = resolve(path, nil)
	return s.level != None && !s.view.with(c.Read).sees(path) && !within(path, "/proc") && !within(path, "/dev") &&
		!slices.ContainsFunc(c.Mounts, func(m Mount) bool { return within(path, m.Path) || path == s.Inside(m) })
}
