package clitest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent/agents"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/swarm/job"
)

func TestASubscriptionsLimitNamesItsEnd(t *testing.T) {
	const token = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.made-up-0123456789" // it expires in the year 2100
	each(t, func(t *testing.T, p program) {
		end := time.Now().Add(50 * time.Hour).Truncate(time.Second)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
			w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "seven_day")
			w.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(end.Unix()))
			w.WriteHeader(http.StatusTooManyRequests)
			kind := map[string]string{"claude": "rate_limit_error", "codex": "usage_limit_reached"}[p.name]
			fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":"No more.","plan_type":"plus","resets_at":%d}}`, kind, end.Unix())
		}))
		defer server.Close()
		logins := agenttest.Folder(t, files{"auth.json": `{"tokens": {"id_token": "` + token + `", "access_token": "` + token + `", "account_id": "a"}}`})
		env := append(bareEnv(t), "CLAUDE_CODE_OAUTH_TOKEN="+token, "CODEX_HOME="+logins, "ANTHROPIC_BASE_URL="+server.URL)
		a, err := agents.New(t.Context(), p.agent, agents.Config{Env: env})
		require.NoError(t, err)
		r := runJob(t, redirected{Agent: a, url: server.URL}, env, job.KindWork, "", files{"a": ""})
		require.Equal(t, fault.UsageLimit, fault.CauseOf(r.err), "%v", r.err)
		assert.WithinRange(t, fault.ResumeAt(r.err), end, end.Add(time.Minute))
	}, claude, codex)
}
