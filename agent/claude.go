package agent

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/gateway"
	"github.com/muster/muster/tier"
)

// Claude returns an agent that drives Claude Code.
func Claude(cfg CLIConfig) *CLI {
	return newCLI(cfg, program{
		name: "claude", title: "Claude Code", provider: tier.Anthropic,
		npm: "@anthropic-ai/claude-code", logIn: claudeLogIn, baseURLVar: "ANTHROPIC_BASE_URL",
		readLogin: claudeLogin, command: claudeCommand, parse: claudeEvent,
	})
}

const (
	claudeTokenVar = "CLAUDE_CODE_OAUTH_TOKEN"
	claudeLogIn    = "run `claude setup-token` and set " + claudeTokenVar + " to what it prints"
)

// checkTimeoutMS is a day, which leaves the limit to the job.
const checkTimeoutMS = "86400000"

func claudeCommand(cfg CLIConfig, t Task, gate *gateway.Gateway) Command {
	tools := "Bash,Read,Glob,Grep"
	if !t.ReadOnly {
		tools += ",Edit,Write,NotebookEdit"
	}
	c := Command{
		Args: []string{
			"--print", "--output-format=stream-json", "--verbose", "--no-session-persistence", "--model=" + t.Model.ID,
			// A checkout's settings could name another endpoint, or run hooks.
			"--setting-sources=", "--strict-mcp-config",
			// The job's sandbox confines it. Any other mode denies a write to .npmrc, .husky and the like.
			"--permission-mode=bypassPermissions", "--tools=" + tools,
		},
		Env: []string{
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1",
			"CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
			// Without this, root may not use that mode.
			"IS_SANDBOX=1",
			// It would take a refused request to a model that the run has not chosen or priced.
			"CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK=1",
			"ANTHROPIC_DEFAULT_HAIKU_MODEL=" + t.Model.ID,
		},
		Home: map[string][]byte{},
	}
	if t.Model.Effort != "" {
		c.Args = append(c.Args, "--effort="+t.Model.Effort)
	}
	if t.Checker != nil {
		// Claude Code ends a command after two minutes, and a check may take far longer.
		c.Env = append(c.Env, "BASH_DEFAULT_TIMEOUT_MS="+strconv.FormatInt(commandTimeout.Milliseconds(), 10), "BASH_MAX_TIMEOUT_MS="+checkTimeoutMS)
		c.Args = append(c.Args, "--append-system-prompt=When you run $MUSTER_CHECK, give the Bash tool a timeout of "+checkTimeoutMS+".")
	}
	switch base := cfg.getenv("ANTHROPIC_BASE_URL"); {
	case gate != nil:
		c.Env = append(c.Env, "ANTHROPIC_BASE_URL="+gate.URL, "ANTHROPIC_API_KEY="+gate.Key,
			"CLAUDE_CODE_MAX_OUTPUT_TOKENS="+strconv.Itoa(gateway.MaxOutputTokens))
	case base != "":
		// This is where the user's own Claude Code sends the login.
		c.Env = append(c.Env, "ANTHROPIC_BASE_URL="+base)
	}
	return c
}

// claudeLogin leaves the user's token to Claude Code. Anthropic lets no other
// software read, keep or pass on the login that Claude Code stores.
func claudeLogin(cfg CLIConfig) (login, error) {
	token := strings.TrimSpace(cfg.getenv(claudeTokenVar))
	if token == "" {
		return login{}, nil
	}
	return login{env: []string{claudeTokenVar + "=" + token}, secrets: []string{token}}, nil
}

type claudeBlock struct {
	Type, Text, Name string
	Input            struct {
		Command, Pattern string
		FilePath         string `json:"file_path"`
	}
	// Content is a tool's result: text, or a list of blocks.
	Content json.RawMessage
}

// claudeEvent reads a line of --output-format=stream-json.
func claudeEvent(line []byte, o *outcome, rec *transcript.Recorder) {
	var e struct {
		Type, Subtype, Result string
		Errors                []string
		IsError               bool   `json:"is_error"`
		StopReason            string `json:"stop_reason"`
		Message               struct{ Content []claudeBlock }
		Limit                 struct {
			Status         string
			ResetsAt       int64
			IsUsingOverage bool
		} `json:"rate_limit_info"`
	}
	if !decodeEvent(line, &e, rec) {
		return
	}
	o.started = true
	if e.Type == "rate_limit_event" {
		o.limitEnds = time.Time{}
		if e.Limit.Status == "rejected" && e.Limit.ResetsAt > 0 && !e.Limit.IsUsingOverage {
			o.limitEnds = time.Unix(e.Limit.ResetsAt, 0)
		}
	}
	for _, b := range e.Message.Content {
		switch b.Type {
		case "text":
			rec.Say(b.Text)
		case "tool_use":
			rec.Act(b.Name + " " + cmp.Or(b.Input.Command, b.Input.Pattern, b.Input.FilePath))
		case "tool_result":
			var text string
			if json.Unmarshal(b.Content, &text) == nil {
				rec.Output(text)
			}
		}
	}
	if e.Type != "result" {
		return
	}
	o.finished = true
	o.answer = e.Result
	o.failure = ""
	// An error from the API has the subtype "success".
	o.ownFault = e.StopReason == "refusal" || e.Subtype != "success" && e.Subtype != "error_during_execution"
	if e.IsError || o.ownFault {
		o.answer = ""
		o.failure = cmp.Or(e.Result, cmp.Or(e.Errors...), e.StopReason, e.Subtype, "it gave no reason")
	}
}
