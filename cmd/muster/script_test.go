package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/githubtest"
	"github.com/muster/muster/internal/testenv"
)

// TestScripts drives the built program through testdata/script. A script starts
// with an empty home and state dir, and has the commands below.
func TestScripts(t *testing.T) {
	bin := t.TempDir()
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", bin, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	out, err = exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOPATH", "CGO_ENABLED").Output()
	require.NoError(t, err)
	var goEnv map[string]string
	require.NoError(t, json.Unmarshal(out, &goEnv))
	sdk, err := filepath.Abs("../..")
	require.NoError(t, err)
	scripts, err := filepath.Glob("testdata/script/*.txtar")
	require.NoError(t, err)

	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, processes: map[string]*exec.Cmd{}}
			testscript.RunT(inline{t}, testscript.Params{
				Files: []string{script},
				Setup: func(env *testscript.Env) error {
					for name, value := range goEnv {
						env.Setenv(name, value)
					}
					env.Setenv("RUSTUP_HOME", cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
					env.Vars = append(env.Vars, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"), "SDK="+sdk, "GOPROXY=off",
						"HOME="+env.WorkDir+"/home", "MUSTER_STATE_DIR="+env.WorkDir+"/state", "GIT_CONFIG_NOSYSTEM=1",
						"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com")
					return errors.Join(os.Mkdir(env.WorkDir+"/home", 0o700), writeIfAbsent(env.WorkDir+"/GOAL.md", "# Goal\nImprove the project.\n"))
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"repo": makeRepo, "exits": exits, "json": checkJSON, "capture": capture, "await": await, "absent": absent,
					"start": w.start, "signal": w.signal, "ends": w.ends, "needs": w.needs,
					"model": w.model, "webhook": w.webhook, "serve": w.serve, "database": w.database,
					"paid": paid, "green": green, "comment": w.comment, "pulls": w.pulls, "step": w.workflowStep,
				},
			})
		})
	}
}

// inline runs a script on its own test, to which its servers belong.
type inline struct{ *testing.T }

func (t inline) Run(_ string, f func(testscript.T)) { f(t) }
func (t inline) Parallel()                          {}
func (t inline) Verbose() bool                      { return testing.Verbose() }

// world is what one script has started.
type world struct {
	t         *testing.T
	processes map[string]*exec.Cmd
	github    *githubtest.Server
	threads   map[string]githubtest.ThreadID // by author
}

func writeIfAbsent(path, text string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// needs PROGRAM skips the script if the program is not installed.
func (w *world) needs(_ *testscript.TestScript, _ bool, args []string) { testenv.Program(w.t, args[0]) }

// repo DIR commits a folder, with a README if it has none, as a new repository.
func makeRepo(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(dir, 0o700))
	ts.Check(writeIfAbsent(dir+"/README", "A project.\n"))
	for _, step := range [][]string{{"init", "-qb", "main"}, {"add", "."}, {"commit", "-qm", "Start"}} {
		ts.Check(ts.Exec("git", append([]string{"-C", dir}, step...)...))
	}
}

// exits CODE PROGRAM ARG... runs a program that must exit with the code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkExit(ts, ts.Exec(args[1], args[2:]...), args[0])
}

func checkExit(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != want {
		ts.Fatalf("the exit code is %d, not %s", code, want)
	}
}

// jsonAt returns the value at a dotted path in standard output, which must be
// exactly one JSON value. In a list, a step is an index or an item's id.
func jsonAt(ts *testscript.TestScript, path string) string {
	value := json.RawMessage(ts.ReadFile("stdout"))
	if !json.Valid(value) {
		ts.Fatalf("standard output is not one JSON value")
	}
	for step := range strings.SplitSeq(path, ".") {
		var list []json.RawMessage
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &list) == nil {
			object = map[string]json.RawMessage{"length": json.RawMessage(strconv.Itoa(len(list)))}
			for i, item := range list {
				var named struct{ ID string }
				_ = json.Unmarshal(item, &named)
				object[strconv.Itoa(i)], object[named.ID] = item, item
			}
		} else {
			ts.Check(json.Unmarshal(value, &object))
		}
		if value = object[step]; value == nil {
			ts.Fatalf("there is no %s in %s", step, path)
		}
	}
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return text
}

// json PATH=REGEXP... checks that each value matches in full.
func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		if got := jsonAt(ts, path); regexp.MustCompile(`(?s)^(?:`+want+`)$`).MatchString(got) == neg {
			ts.Fatalf("%s is %q", path, got)
		}
	}
}

// capture VARIABLE PATH sets a variable from the JSON on standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], jsonAt(ts, args[1]))
}

// green DIR runs there, with plain bash, all that the report on standard output
// lists as passed.
func green(ts *testscript.TestScript, _ bool, args []string) {
	var passed []struct{ Command string }
	ts.Check(json.Unmarshal([]byte(jsonAt(ts, "passed")), &passed))
	for _, p := range passed {
		if err := ts.Exec("bash", "-ec", "cd \"$0\"; "+p.Command, args[0]); err != nil {
			ts.Fatalf("%s: %v", p.Command, err)
		}
	}
}

// await FILE REGEXP [VARIABLE] waits for a match in a file, which another
// process writes. The variable gets the last group.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		if m := pattern.FindSubmatch(data); m != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(m[len(m)-1]))
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%s never matched; it ends:\n%s", args[0], data[max(0, len(data)-4000):])
		}
	}
}

// absent TEXT PATH... checks that no file at or below the paths holds the text.
func absent(ts *testscript.TestScript, _ bool, args []string) {
	for _, root := range args[1:] {
		ts.Check(filepath.WalkDir(ts.MkAbs(root), func(path string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if bytes.Contains(data, []byte(args[0])) {
				return fmt.Errorf("%s holds %q", path, args[0])
			}
			return err
		}))
	}
}

// start NAME [VARIABLE=VALUE...] PROGRAM ARG... starts a program, with its
// output in NAME.out and NAME.err. Of the script's variables it gets the usual
// ones, and those that are named.
func (w *world) start(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("env", args[1:]...)
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{"PATH", "HOME", "TMPDIR", "MUSTER_STATE_DIR", "GIT_CONFIG_NOSYSTEM"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	stdout, err := os.Create(ts.MkAbs(args[0] + ".out"))
	ts.Check(err)
	defer stdout.Close()
	stderr, err := os.Create(ts.MkAbs(args[0] + ".err"))
	ts.Check(err)
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	ts.Check(cmd.Start())
	w.processes[args[0]] = cmd
	ts.Defer(func() {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	})
}

// signal NAME INT|TERM|KILL signals a started program.
func (w *world) signal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(w.processes[args[0]].Process.Signal(signals[args[1]]))
}

// ends NAME CODE waits for a started program, and makes its output the last
// command's. The code of one that was killed is -1.
func (w *world) ends(ts *testscript.TestScript, _ bool, args []string) {
	cmd := w.processes[args[0]]
	stuck := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) })
	err := cmd.Wait()
	stuck.Stop()
	fmt.Fprint(ts.Stdout(), ts.ReadFile(args[0]+".out"))
	fmt.Fprint(ts.Stderr(), ts.ReadFile(args[0]+".err"))
	checkExit(ts, err, args[1])
}
