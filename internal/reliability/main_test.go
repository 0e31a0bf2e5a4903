package reliability

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

// built holds the program, once a test has asked for it.
var built string

func TestMain(m *testing.M) {
	m.Run()
	_ = os.RemoveAll(built)
}

var build = sync.OnceValue(func() (err error) {
	if built, err = os.MkdirTemp("", "muster-program-"); err != nil {
		return err
	}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, "../../cmd/muster").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// program returns the path of the real muster.
func program(t *testing.T) string {
	t.Helper()
	require.NoError(t, build())
	return filepath.Join(built, "muster")
}

// onlySeed returns MUSTER_SEED, if it is set.
func onlySeed(t *testing.T) (seed uint64, set bool) {
	t.Helper()
	text := os.Getenv("MUSTER_SEED")
	if text == "" {
		return 0, false
	}
	seed, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, "MUSTER_SEED")
	return seed, true
}

const goal = "Write the files."

// asks is a prompt unit that the scripted model does by writing id.txt.
func asks(id string, needs ...string) mission.Unit {
	return mission.Unit{ID: id, Needs: needs, Prompt: "WRITE " + id + ".txt", Proofs: []string{"grep -q written " + id + ".txt"}}
}

// writes is a command unit that writes id.txt.
func writes(id string, needs ...string) mission.Unit {
	return mission.Unit{ID: id, Needs: needs, Command: "echo written > " + id + ".txt", Proofs: []string{"grep -q written " + id + ".txt"}}
}

// work is a mission with a council, two agents, a review of a diff and a command.
func work() mission.Options {
	b := asks("b", "a")
	b.Tier = tier.T3
	return mission.Options{Guards: []string{"test -s README.md"}, Units: []mission.Unit{asks("a"), b, writes("c")}}
}

// outputTokens is the length of every answer, and the most that one may have.
// So each request costs a cent, which is also its worst case.
const outputTokens = 1000

var theModel = tier.Model{
	ID: "scripted", Provider: tier.OpenAICompatible, Tier: tier.T3,
	InputPer1k: tier.Dollars(0), OutputPer1k: tier.Dollars(0.01), MaxOutputTokens: outputTokens,
}

func cents(n int64) tier.USD { return tier.Dollars(float64(n) / 100) }

var task = regexp.MustCompile(`WRITE (\S+)`)

// reply is the scripted model. It votes GO, and writes text in the file that its task names.
func reply(messages []model.Message, vote bool, text string) modeltest.Reply {
	r := modeltest.Say("Done.")
	if vote {
		r = modeltest.Say(`{"reason": "It is sound.", "verdict": "GO"}`)
	} else if file := fileOf(messages); file != "" && len(messages) == 1 {
		r = modeltest.Call("bash", map[string]string{"command": "echo " + text + " > " + file})
	}
	r.Usage = &tier.Usage{Input: 100, Output: outputTokens}
	return r
}

// fileOf returns the file that a worker was asked to write, if any.
func fileOf(messages []model.Message) string {
	_, own, _ := strings.Cut(messages[0].Text, "# Your task")
	if m := task.FindStringSubmatch(own); m != nil {
		return m[1]
	}
	return ""
}

func isVote(req model.Request) bool { return req.Schema != nil }

// scripted is reply as a provider in this process. before sees each request first.
func scripted(before func(ctx context.Context, owner string, req model.Request) (text string, err error)) model.Source {
	return model.SourceFunc(func(_ context.Context, owner string, _ tier.Model) (model.Provider, error) {
		return model.ProviderFunc(func(ctx context.Context, req model.Request) (_ model.Response, err error) {
			text := "written"
			if before != nil {
				if text, err = before(ctx, owner, req); err != nil {
					return model.Response{}, err
				}
			}
			r := reply(req.Messages, isVote(req), text)
			response := model.Response{Message: model.Message{Role: model.Assistant, Text: r.Text, Calls: r.Calls}, Stop: model.StopEnd, Usage: r.Usage}
			if len(r.Calls) > 0 {
				response.Message.Calls[0].ID, response.Stop = "call-1", model.StopTools
			}
			return response, nil
		}), nil
	})
}

func newRepo(t *testing.T) *gittest.Repo {
	return gittest.New(t, map[string]string{"README.md": "hello\n"})
}

func config(t *testing.T, repo string) mission.Config {
	return mission.Config{
		Goal: goal, Repo: repo, StateDir: t.TempDir(), Env: gittest.Env(t),
		Models: tier.Registry{theModel}, Providers: scripted(nil),
	}
}

func open(t *testing.T, cfg mission.Config) *mission.Runs {
	t.Helper()
	runs, err := mission.Open(cfg)
	require.NoError(t, err)
	return runs
}

// runFlags writes the files that the program needs to run opts, and returns its arguments.
func runFlags(t *testing.T, cfg mission.Config, opts mission.Options, server *modeltest.Server) []string {
	t.Helper()
	m := theModel
	m.BaseURL = server.Model(m.ID, m.Tier).BaseURL
	plan, err := json.Marshal(opts)
	require.NoError(t, err)
	models, err := json.Marshal(tier.Registry{m})
	require.NoError(t, err)
	dir, args := t.TempDir(), []string{"run", "--yes", "--json", "--repo", cfg.Repo}
	for name, data := range map[string][]byte{"goal.md": []byte(goal), "plan.json": plan, "models.json": models} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		args = append(args, "--"+strings.TrimSuffix(name, filepath.Ext(name)), filepath.Join(dir, name))
	}
	return args
}

// command is a call of the program on cfg's state dir.
func command(t *testing.T, cfg mission.Config, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program(t), slices.Concat(args, []string{"--state-dir", cfg.StateDir})...)
	cmd.Env = cfg.Env
	return cmd
}

// requireDelivered checks that the run's branch has each unit's file, by one commit each.
func requireDelivered(t *testing.T, repo *gittest.Repo, report mission.Report, units ...string) {
	t.Helper()
	require.Equal(t, mission.Delivered, report.Status, report.Error)
	require.Equal(t, report.Commit, repo.Git("rev-parse", report.Branch))
	files := []string{"README.md"}
	for _, id := range units {
		files = append(files, id+".txt")
		require.Contains(t, repo.Read(report.Branch, id+".txt"), "written")
	}
	require.ElementsMatch(t, files, repo.Files(report.Branch))
	require.ElementsMatch(t, units, strings.Fields(repo.Git("log", "--format=%(trailers:key=Muster-Unit,valueonly)", "main.."+report.Branch)))
	require.Equal(t, strconv.Itoa(len(units)), repo.Git("rev-list", "--count", "main.."+report.Branch))
}
