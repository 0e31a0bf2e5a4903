package reliability

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model/modeltest"
)

// powerCut follows a trace of system calls, and knows what would outlast a power cut.
type powerCut struct {
	// By path: the line at which its name was made, at which its content was
	// last written, and at which the last finished sync of it began.
	named, written, synced map[string]int
}

var (
	traceLine = regexp.MustCompile(`^(\d+) +(?:<\.\.\. \w+ resumed>|(\w+)\()(.*)`)
	openFile  = regexp.MustCompile(`^\d+<([^>]+)>`)
	quoted    = regexp.MustCompile(`"([^"]+)"`)
	objectID  = regexp.MustCompile(`\b[0-9a-f]{40}\b`)
)

// finish applies a call that began at one line, and has succeeded at another.
func (p powerCut) finish(call, args string, began, ended int) {
	switch paths := quoted.FindAllStringSubmatch(args, 2); {
	case strings.HasSuffix(call, "sync"):
		p.synced[fileIn(args)] = max(p.synced[fileIn(args)], began)
	case strings.Contains(call, "write"):
		p.written[fileIn(args)] = ended
	case strings.HasPrefix(call, "mkdir"):
		p.named[filepath.Clean(paths[0][1])] = ended
	default: // a rename or a link
		from, to := filepath.Clean(paths[0][1]), filepath.Clean(paths[1][1])
		p.named[to], p.written[to], p.synced[to] = ended, p.written[from], p.synced[from]
	}
}

func fileIn(args string) string {
	if m := openFile.FindStringSubmatch(args); m != nil {
		return m[1]
	}
	return ""
}

// survives reports whether a file's content is on the disk, and each name on the way from root.
func (p powerCut) survives(root, path string) bool {
	ok := p.synced[path] > p.written[path]
	for ; path != root; path = filepath.Dir(path) {
		ok = ok && p.synced[filepath.Dir(path)] >= p.named[path]
	}
	return ok
}

func TestObjectsAreDurableBeforeTheLedgerNamesThem(t *testing.T) {
	strace, repo := testenv.Program(t, "strace"), newRepo(t)
	cfg, opts := config(t, repo.Dir), work()
	var err error
	cfg.StateDir, err = filepath.EvalSymlinks(cfg.StateDir)
	require.NoError(t, err)
	// Edits of one file, side by side, make git write merged objects too.
	repo.Commit("Add a list", map[string]string{"lists/list": "1\n2\n3\n4\n5\n6\n"})
	for id, line := range map[string]string{"top": "1", "end": "6"} {
		opts.Units = append(opts.Units, mission.Unit{ID: id, Command: "sed -i " + line + "s/.*/" + id + "/ lists/list", Proofs: []string{"grep " + id + " lists/list"}})
	}
	flags := runFlags(t, cfg, opts, modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { return reply(r.Messages, r.Schema != nil, "written") }))
	trace := filepath.Join(t.TempDir(), "trace")
	// A sandbox may need ptrace for itself.
	cmd := exec.CommandContext(t.Context(), strace, slices.Concat([]string{
		"-f", "-qq", "-y", "-s", "100000", "-o", trace, "-e", "signal=none", "-e", "trace=/^(p?write(64)?|f(data)?sync|(rename|link|mkdir)(at2?)?)$",
	}, command(t, cfg, flags...).Args, []string{"--sandbox", "none"})...)
	cmd.Env = cfg.Env
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)

	stores, _ := filepath.Glob(filepath.Join(cfg.StateDir, "workspaces", "*", "store.v1"))
	require.Len(t, stores, 1)
	store, objects := gittest.At(t, stores[0]), filepath.Join(stores[0], "objects")
	packs, _ := filepath.Glob(filepath.Join(objects, "pack", "pack-*.[pi][ad]*"))
	require.Len(t, packs, 2, "the base's pack and its index")

	type started struct {
		call, args string
		line       int
	}
	text, err := os.ReadFile(trace)
	require.NoError(t, err)
	cut, open, checked, loose := powerCut{map[string]int{}, map[string]int{}, map[string]int{}}, map[string]started{}, map[string]bool{}, 0
	for i, line := range strings.Split(string(text), "\n") {
		m := traceLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		thread, call, rest := m[1], m[2], m[3]
		if call != "" {
			open[thread] = started{call, rest, i + 1}
		}
		if strings.Contains(call, "write") && strings.HasSuffix(fileIn(rest), ".jsonl") {
			for _, commit := range objectID.FindAllString(rest, -1) {
				if checked[commit] {
					continue
				}
				checked[commit] = true
				files := slices.Clone(packs)
				for id := range strings.FieldsSeq(store.Git("rev-list", "--objects", "--no-object-names", commit)) {
					if path := filepath.Join(objects, id[:2], id[2:]); cut.named[path] > 0 {
						files, loose = append(files, path), loose+1
					} else {
						require.True(t, strings.Contains(repo.Git("rev-list", "--objects", "main"), id), "%s is neither written nor in the base", id)
					}
				}
				for _, path := range files {
					require.True(t, cut.survives(objects, path), "%s is not durable when this is written: %s", path, line)
				}
			}
		}
		if s := open[thread]; !strings.HasSuffix(rest, "<unfinished ...>") && !strings.Contains(rest[max(0, len(rest)-80):], " = -1 E") {
			cut.finish(s.call, s.args, s.line, i+1)
		}
	}
	delivered := strings.Fields(repo.Git("rev-list", "--branches=muster/*", "--not", "main^@"))
	require.Len(t, delivered, 1+len(opts.Units), "the base, and a commit for each unit")
	for _, commit := range delivered {
		require.True(t, checked[commit], "the trace does not show %s being recorded", commit)
	}
	t.Logf("%d commits were named, with %d uses of loose objects", len(checked), loose)
}
