package main

import (
	"encoding/json"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
	"github.com/muster/muster/ledger"
	"github.com/muster/muster/ledger/ledgertest"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

func TestStore(t *testing.T) {
	ledgertest.Run(t, func(*testing.T) ledger.Store { return audited{ledger.Memory(), log.New(&strings.Builder{}, "", 0)} })
}

func TestMissionWithCustomParts(t *testing.T) {
	repo := gittest.New(t, map[string]string{"README.md": "helo\n"}).Bare()
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("mounted-secret\n"), 0o600))
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req houseRequest
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&req))
		reply := houseReply{Text: "Done.", Usage: &tier.Usage{Input: 1000}}
		if len(req.Messages) == 1 {
			reply.Calls = []model.ToolCall{{ID: "1", Name: "bash", Args: json.RawMessage(`{"command": "echo hello > README.md"}`)}}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(reply))
	}))
	defer service.Close()

	var trail strings.Builder
	cfg := mission.Config{Repo: repo.ServeOverHTTP(gittest.HTTPConfig{Token: "mounted-secret"}).URL, StateDir: t.TempDir(), Env: os.Environ()}
	report, err := mission.Run(t.Context(), customise(cfg, tokenFile, service.URL, log.New(&trail, "", 0)), plan("Fix the typo.", "grep hello README.md"))
	require.NoError(t, err)
	assert.Equal(t, "hello\n", repo.Read(report.Branch, "README.md"))
	assert.Equal(t, tier.Dollars(0.002), report.Cost)
	assert.Contains(t, trail.String(), "run.delivered")
}
