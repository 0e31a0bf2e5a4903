package setup_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/setup"
)

// bareMachine has no key, no agent program and no setting.
func bareMachine(t *testing.T) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
}

func configure(t *testing.T, o setup.Options) mission.Config {
	t.Helper()
	cfg, release, err := setup.FromEnv(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(release)
	return cfg
}

// An empty council lets T3 units land unread, and a nil one parks them.
func TestTheCouncilIsEmptyOnlyByChoice(t *testing.T) {
	bareMachine(t)
	cfg := configure(t, setup.Options{})
	assert.Nil(t, cfg.Council)
	assert.Empty(t, cfg.Models)

	cfg = configure(t, setup.Options{Council: "rules"})
	assert.NotNil(t, cfg.Council)
	assert.Empty(t, cfg.Council)

	t.Setenv("OPENAI_API_KEY", "not-a-key")
	cfg = configure(t, setup.Options{})
	assert.NotEmpty(t, cfg.Council)
	require.NotEmpty(t, cfg.Models)
	for _, m := range cfg.Models {
		assert.Equal(t, "openai", m.Provider)
	}
}

func TestOnlyANewRunDefaultsToTheWorkingDirectory(t *testing.T) {
	bareMachine(t)
	assert.Equal(t, ".", configure(t, setup.Options{}).Repo)
	assert.Empty(t, configure(t, setup.Options{Resume: "run"}).Repo)
}

func TestNoticesGoToTheWebhook(t *testing.T) {
	bareMachine(t)
	got := make(chan mission.Notice, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Muster mission.Notice }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		got <- body.Muster
	}))
	defer server.Close()
	t.Setenv(setup.NotifyVar, server.URL)
	assert.Nil(t, configure(t, setup.Options{Notify: setup.NoWebhook}).Notify)

	want := mission.Notice{Run: "run", Unit: "a", Diff: "+<b>\n"}
	require.NoError(t, configure(t, setup.Options{}).Notify(t.Context(), want))
	assert.Equal(t, want, <-got)
}

func TestBadOptionsAreInvalidInput(t *testing.T) {
	bareMachine(t)
	for want, o := range map[string]setup.Options{
		"--council":      {Council: "none"},
		"--agent-env":    {AgentEnv: []string{"TOKEN"}},
		"not its value":  {Agent: "exec:true", AgentEnv: []string{"TOKEN=secret"}},
		"absent.yaml":    {Models: "absent.yaml"},
		"ledger's URL":   {Ledger: "mysql://db"},
		"--notify":       {Notify: "slack"},
		"needs --broker": {Project: "app"},
		"--temporal":     {Fleet: setup.Fleet{Queue: "jobs"}},
	} {
		_, _, err := setup.FromEnv(t.Context(), o)
		assert.ErrorIs(t, err, mission.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}
