package agent

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/gateway"
	"github.com/muster/muster/tier"
)

// Codex returns an agent that drives OpenAI's Codex CLI.
func Codex(cfg CLIConfig) *CLI {
	return newCLI(cfg, program{
		name: "codex", title: "Codex", provider: tier.OpenAI,
		npm: "@openai/codex", logIn: "run `codex login`", baseURLVar: "OPENAI_BASE_URL",
		readLogin: codexLogin, command: codexCommand, parse: codexEvent,
	})
}

// codexSettings takes the checkout's path. Codex reads no settings or hooks from
// a project that it does not trust. The prompt already holds AGENTS.md.
const codexSettings = `approval_policy = "never"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
project_doc_max_bytes = 0
web_search = "disabled"
allow_login_shell = false
analytics.enabled = false
feedback.enabled = false
agents.enabled = false
projects.%s.trust_level = "untrusted"
features.apps = false
features.goals = false
features.hooks = false
features.plugins = false
features.fast_mode = false
features.image_generation = false
features.shell_snapshot = false
features.unbounded_connection_retries = false
`

// codexGateway takes the gateway's URL.
const codexGateway = `model_provider = "muster"
model_providers.muster = { name = "Muster", wire_api = "responses", base_url = "%s/v1", env_key = "MUSTER_GATEWAY_KEY" }
`

func codexCommand(cfg CLIConfig, t Task, gate *gateway.Gateway) Command {
	// A JSON string is a TOML string.
	dir, _ := json.Marshal(t.WorkDir())
	settings := fmt.Sprintf(codexSettings, dir)
	if t.Model.Effort != "" {
		effort, _ := json.Marshal(t.Model.Effort)
		settings += fmt.Sprintf("model_reasoning_effort = %s\n", effort)
	}
	// Codex's own sandbox cannot start inside the job's, which does its work.
	c := Command{Args: []string{"exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=danger-full-access", "--model=" + t.Model.ID, "-"}}
	if gate != nil {
		settings += fmt.Sprintf(codexGateway, gate.URL)
		c.Env = []string{"MUSTER_GATEWAY_KEY=" + gate.Key}
	} else {
		c.Env = codexCertificates(cfg, runtime.GOOS)
	}
	c.Home = map[string][]byte{".codex/config.toml": []byte(settings)}
	return c
}

// codexCertificates names macOS's own file of authorities. Codex would ask the
// keychain, which is closed to a job since it holds the user's passwords too.
func codexCertificates(cfg CLIConfig, system string) []string {
	if system != "darwin" || cfg.getenv("SSL_CERT_FILE") != "" {
		return nil
	}
	return []string{"SSL_CERT_FILE=/private/etc/ssl/cert.pem"}
}

type codexCredentials struct {
	Key    string `json:"OPENAI_API_KEY,omitempty"`
	Tokens struct {
		ID      string `json:"id_token"`
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
		Account string `json:"account_id,omitempty"`
	} `json:"tokens"`
	LastRefresh string `json:"last_refresh"`
}

// codexLogin copies the stored login, as OpenAI's guide does for a container. The
// refresh token is withheld: it works once, so a refresh in the sandbox would log
// the user out everywhere else, and would make a new token that no redactor knows.
func codexLogin(cfg CLIConfig) (login, error) {
	data, err := readCodexLogin(cfg)
	if err != nil {
		return login{}, err
	}
	var c codexCredentials
	if err := json.Unmarshal(data, &c); err != nil || c.Tokens.Access == "" {
		return login{key: c.Key}, err
	}
	// Codex would try to refresh a login that looks old.
	c.Key = ""
	c.Tokens.Refresh = ""
	c.LastRefresh = time.Now().UTC().Format(time.RFC3339)
	file, err := json.Marshal(c)
	return login{home: map[string][]byte{".codex/auth.json": file}, secrets: []string{c.Tokens.Access, c.Tokens.ID}, expires: expiry(c.Tokens.Access)}, err
}

func readCodexLogin(cfg CLIConfig) ([]byte, error) {
	dir := cfg.getenv("CODEX_HOME")
	if dir == "" {
		if cfg.getenv("HOME") == "" {
			return nil, fs.ErrNotExist
		}
		dir = filepath.Join(cfg.getenv("HOME"), ".codex")
	}
	return os.ReadFile(filepath.Join(dir, "auth.json"))
}

// expiry returns when a JSON Web Token expires, or zero if it does not say.
func expiry(token string) time.Time {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	data, _ := base64.RawURLEncoding.DecodeString(payload)
	var claims struct{ Exp int64 }
	if json.Unmarshal(data, &claims) != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(claims.Exp, 0)
}

// codexEvent reads a line of exec --json.
func codexEvent(line []byte, o *outcome, rec *transcript.Recorder) {
	var e struct {
		Type, Message string
		Error         struct{ Message string }
		Item          struct {
			Type, Text, Message, Command string
			Output                       string `json:"aggregated_output"`
			Changes                      []struct{ Path, Kind string }
		}
	}
	if !decodeEvent(line, &e, rec) {
		return
	}
	o.started = true
	switch strings.TrimSpace(e.Type + " " + e.Item.Type) {
	case "item.started command_execution":
		rec.Act(e.Item.Command)
	case "item.completed command_execution":
		rec.Output(e.Item.Output)
	case "item.completed file_change":
		for _, change := range e.Item.Changes {
			rec.Act(change.Kind + " " + change.Path)
		}
	case "item.completed agent_message":
		o.answer = e.Item.Text
		rec.Say(e.Item.Text)
	case "item.completed error":
		rec.Say(e.Item.Message)
	case "error":
		// Codex may yet recover from this one.
		o.failure = e.Message
		rec.Say(e.Message)
	case "turn.completed":
		o.finished = true
		o.failure = ""
	case "turn.failed":
		o.answer = ""
		o.failure = cmp.Or(e.Error.Message, o.failure, "it gave no reason")
	}
}
