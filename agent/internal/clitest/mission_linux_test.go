package clitest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

var fix = mission.Options{Tier: tier.T2, Units: []mission.Unit{{ID: "fix", Prompt: "Correct the answer.", Proofs: []string{"grep -x 42 answer.txt"}}}}

// config is for a user with a key and no models file.
func (p program) config(t *testing.T, server *modeltest.Server) (mission.Config, *gittest.Repo) {
	env, a := p.withKey(t, server)
	repo := gittest.New(t, files{"answer.txt": "41\n"})
	return mission.Config{Goal: "Get it right.", Repo: repo.Dir, StateDir: t.TempDir(), Env: env, Agent: a}, repo
}

func TestEachDeliversAProvenUnitAnswersAndVotes(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		work := modeltest.Turns(p.shell(`echo 42 >answer.txt; env; cat /proc/*/environ /proc/*/cmdline 2>&1 | tr '\0' '\n' | grep sk-re[a]l; grep -r sk-re[a]l ~`), modeltest.Say("Done."))
		ask := modeltest.Turns(p.shell("cat answer.txt"), modeltest.Say("```json\n{\"number\": 42}\n```"))
		server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
			switch {
			case r.Contains("NO_GO"):
				return modeltest.Say(`{"verdict": "GO", "reason": "It is small."}`)
			case r.Contains("What is the number?"):
				return ask(r)
			}
			return work(r)
		})
		cfg, repo := p.config(t, server)
		m, err := cfg.Agent.Profile().Models.Route(tier.T2)
		require.NoError(t, err)
		cfg.Council = []council.Member{council.Agent(cfg.Agent, m)}

		type found struct {
			Number int `json:"number"`
		}
		var answer found
		report, err := mission.Run(t.Context(), cfg, func(ctx context.Context, h *mission.Handle) (err error) {
			if _, err = h.Mission(ctx, fix); err == nil {
				answer, err = mission.Ask[found](ctx, h, "What is the number?", mission.AgentOptions{Tier: tier.T2})
			}
			return err
		})
		require.NoError(t, err)
		assert.Equal(t, mission.Delivered, report.Status)
		assert.Equal(t, "42", strings.TrimSpace(repo.Read(report.Branch, "answer.txt")))
		assert.Equal(t, []string{"answer.txt"}, repo.Files(report.Branch))
		assert.NotEqual(t, "none", report.Sandbox)
		assert.Equal(t, 42, answer.Number)
		assert.Contains(t, report.Rulings[0].Votes, council.Vote{Member: p.agent, Verdict: council.Go, Reason: "It is small."})
		var seen strings.Builder
		for _, r := range server.Requests() {
			seen.Write(r.Body)
			assert.Equal(t, realKey, r.Key)
		}
		if p.name == gemini.name {
			assert.True(t, report.Unmetered)
			return
		}
		assert.Contains(t, seen.String(), "HOME=/")
		assert.NotContains(t, seen.String(), realKey)
		assert.False(t, report.Unmetered)
		assert.Equal(t, m.Cost(tier.Usage{Input: 100, Output: 20}).Times(int64(len(server.Requests()))).String(), report.Cost.String())
	}, claude, codex, gemini)
}

func TestABudgetThatRunsOutStopsThem(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
			reply := p.shell(fmt.Sprint("echo ", r.N))
			reply.Usage = &tier.Usage{Input: 1000, Output: 20_000}
			return reply
		})
		cfg, _ := p.config(t, server)
		cfg.Budget = tier.Dollars(1)
		report, err := mission.Run(t.Context(), cfg, fix.Plan())
		require.ErrorContains(t, err, model.ErrBudget.Error())
		assert.Equal(t, mission.Refused, report.Status)
		assert.Equal(t, fault.Policy, report.Origin)
		// Each costs $0.202, and needs room for its worst case of about $0.45.
		require.Len(t, server.Requests(), 3)
		assert.Equal(t, "$0.606", report.Cost.String())
	}, claude, codex)
}
