package setup_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/setup"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
)

func TestAModelsFileReachesACloudWithTheMachinesLogin(t *testing.T) {
	bareMachine(t)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIDMADEUP")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "made-up")
	server := modeltest.Start(t, modeltest.Turns(modeltest.Say("hi")))
	file := filepath.Join(t.TempDir(), "models.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil,
		"- {id: m, provider: openai, cloud: bedrock, region: eu-west-1, base_url: %q, tier: T3, input_per_1k: 0, output_per_1k: 0}\n", server.URL), 0o600))

	run := configure(t, setup.Options{Models: file})
	assert.NotEmpty(t, run.Council)
	worker, err := setup.WorkerFromEnv(setup.Options{})
	require.NoError(t, err)
	for i, cfg := range []mission.Config{run, worker.Config} {
		_, err := model.NewClient(cfg.Providers, "").Metered(nil).Generate(t.Context(), model.Request{Model: run.Models[0]})
		require.NoError(t, err)
		assert.Regexp(t, `Credential=AKIDMADEUP/\d+/eu-west-1/bedrock/`, server.Requests()[i].Header.Get("Authorization"))
	}

	noKeys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error": "no such key"}`, http.StatusNotFound)
	}))
	defer noKeys.Close()
	t.Setenv(setup.BrokerTokenVar, "made-up")
	worker, err = setup.WorkerFromEnv(setup.Options{Broker: noKeys.URL})
	require.NoError(t, err)
	_, err = worker.Config.Providers.Provider(t.Context(), "someone", run.Models[0])
	assert.ErrorContains(t, err, "not used with a broker")
}
