package providers_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/model/modeltest"
)

// noCloud leaves the process with no login, and each cloud's search for one with
// no way to reach a metadata service.
func noCloud(t *testing.T) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
		require.NoError(t, os.Unsetenv(name))
	}
	metadata := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("metadata was asked for: %s", r.URL) }))
	t.Cleanup(metadata.Close)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", home)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(home, "aws"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "aws"))
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	// Google's search ends at this file, whether or not it is there.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", filepath.Join(home, "google.json"))
	t.Setenv("GCE_METADATA_HOST", metadata.Listener.Addr().String())
	t.Setenv("AZURE_TOKEN_CREDENTIALS", "AzureCLICredential")
}

const (
	awsID, awsSecret, awsSession = "AKIDMADEUP", "made-up-secret", "made-up-session"
	googleToken                  = "made-up-google-token"
	azureToken                   = "made-up-azure-token"
)

// logIn leaves what each cloud's own program would. `az` notes its arguments in $HOME/az.log.
func logIn(t *testing.T) {
	write := func(path, text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o700)) }
	write(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"),
		fmt.Sprintf("[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n", awsID, awsSecret, awsSession))

	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, googleToken)
	}))
	t.Cleanup(tokens.Close)
	write(os.Getenv("GOOGLE_APPLICATION_CREDENTIALS"), fmt.Sprintf(`{"type":"external_account_authorized_user","client_id":"i","client_secret":"s",`+
		`"refresh_token":"r","quota_project_id":"payer","token_url":%q}`, tokens.URL))

	write(filepath.Join(os.Getenv("PATH"), "az"),
		fmt.Sprintf("#!/bin/sh\necho \"$*\" >>\"$HOME/az.log\"\necho '{\"accessToken\":%q,\"expires_on\":4102444800}'\n", azureToken))
}

// cloud puts a scripted model behind the paths and framing of all three.
type cloud struct {
	*modeltest.Server
	url string

	mu   sync.Mutex
	last *http.Request
	body []byte
}

func startCloud(t *testing.T, script modeltest.Script) *cloud {
	c := &cloud{Server: modeltest.Start(t, script)}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		c.mu.Lock()
		c.last = r.Clone(t.Context())
		c.body = body
		c.mu.Unlock()
		bedrock := strings.HasSuffix(r.URL.Path, "/invoke-with-response-stream")
		if bedrock || strings.HasSuffix(r.URL.Path, ":streamRawPredict") {
			r.URL.Path = "/messages"
			body = append([]byte(`{"stream":true,`), body[1:]...)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !bedrock {
			c.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		c.ServeHTTP(answer, r)
		assert.NoError(t, writeFrames(w, answer))
	}))
	t.Cleanup(front.Close)
	c.url = front.URL
	return c
}

func (c *cloud) latest() (*http.Request, []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last, c.body
}

// writeFrames sends a stream of events in Bedrock's binary form.
func writeFrames(w http.ResponseWriter, answer *httptest.ResponseRecorder) error {
	if answer.Code != http.StatusOK {
		w.WriteHeader(answer.Code)
		_, err := answer.Body.WriteTo(w)
		return err
	}
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	for line := range bytes.Lines(answer.Body.Bytes()) {
		data, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: "))
		if !ok {
			continue
		}
		payload, _ := json.Marshal(map[string][]byte{"bytes": data})
		err := eventstream.NewEncoder().Encode(w, eventstream.Message{Payload: payload, Headers: eventstream.Headers{
			{Name: ":message-type", Value: eventstream.StringValue("event")}, {Name: ":event-type", Value: eventstream.StringValue("chunk")}}})
		if err != nil {
			return err
		}
	}
	return nil
}
