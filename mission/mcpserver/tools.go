package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission"
	"github.com/muster/muster/mission/internal/words"
)

const (
	// maxWait stays under the minute after which clients give a call up.
	maxWait = 50 * time.Second
	// pageBytes is the most of a diff or of logs that one call returns.
	pageBytes = 40_000
	// answerer is who the ledger says has answered.
	answerer = "a model, through MCP"
)

type planInput struct {
	Goal string `json:"goal" jsonschema:"What the run is for. Its first line is the title. Every agent and the council read it."`
	Plan string `json:"plan" jsonschema:"The plan, as YAML or JSON text. The guide tool has its format."`
}

type runInput struct {
	Run string `json:"run" jsonschema:"The run's id."`
}

type statusInput struct {
	runInput
	WaitSeconds uint `json:"wait_seconds,omitempty" jsonschema:"Wait up to this long, at most 50, for the run to end."`
}

type diffInput struct {
	runInput
	Unit   string `json:"unit,omitempty" jsonschema:"One unit's change, also if it failed or waits. The default is all that has landed."`
	Offset uint   `json:"offset,omitempty" jsonschema:"The byte to go on from, in a long diff."`
}

type logsInput struct {
	runInput
	Unit string `json:"unit" jsonschema:"The unit's id."`
}

type answerInput struct {
	runInput
	Unit string `json:"unit" jsonschema:"The unit whose agent has asked."`
	Text string `json:"text" jsonschema:"The answer."`
}

func (s *session) addTools(server *mcp.Server) {
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true}
	acts := &mcp.ToolAnnotations{DestructiveHint: new(false)}
	add(server, "guide", "How to write a plan and good proofs, and this server's settings and budget. Read it before you write a plan.", reads, s.guideTool)
	add(server, "check_plan", "Check a plan, and show what it would do. It runs nothing and costs nothing.", reads, s.checkTool)
	add(server, "start", "Start a plan on the repository, and return at once. It spends from the budget, and delivers a new branch.", acts, s.startTool)
	add(server, "status", "How a run stands: its units, its questions, what waits for a person, and what to do next.", reads, s.statusTool)
	add(server, "runs", "List this session's runs, with what is left of the budget.", reads, s.runsTool)
	add(server, "diff", "A run's changes, or one unit's, as a unified diff.", reads, s.diffTool)
	add(server, "logs", "The end of what a unit's worker and proofs printed.", reads, s.logsTool)
	add(server, "answer", "Answer the question of a unit's agent, which then goes on. An answer approves nothing.", acts, s.answerTool)
	add(server, "resume", "Go on with a run that was stopped, or that a person has decided on. Failed units get fresh attempts.", acts, s.resumeTool)
	add(server, "stop", "Interrupt a live run. Its work is kept, and it can be resumed.", acts, s.stopTool)
}

// add offers a tool whose result is text. The SDK refuses an argument that In lacks.
func add[In any](server *mcp.Server, name, description string, hints *mcp.ToolAnnotations, call func(context.Context, In) (string, error)) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: hints}
	mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (_ *mcp.CallToolResult, _ any, err error) {
		defer fault.Recover(&err, "the tool "+name)
		text, err := call(ctx, in)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	})
}

func asJSON[T guideView | previewView | runView | sessionView](view T) (string, error) {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	err := enc.Encode(view)
	return text.String(), err
}

func (s *session) guideTool(ctx context.Context, _ struct{}) (string, error) {
	budget, _, err := s.budgetView(ctx)
	if err != nil {
		return "", err
	}
	settings, err := asJSON(s.cfg.guideView(budget))
	_, skill, _ := strings.Cut(Skill, "\n---\n")
	return skill + "\n## This server\n\n" + settings, err
}

func (s *session) checkTool(ctx context.Context, in planInput) (string, error) {
	p, err := s.cfg.admit(in.Plan)
	if err != nil {
		return "", err
	}
	preview, err := mission.DryRun(ctx, s.configFor(in.Goal, p), p.whole.Options.Plan())
	if err != nil {
		return "", p.draft.Locate(err)
	}
	budget, _, err := s.budgetView(ctx)
	if err != nil {
		return "", err
	}
	return asJSON(viewPreview(preview, budget))
}

func (s *session) startTool(ctx context.Context, in planInput) (string, error) {
	run, err := s.start(in.Goal, in.Plan)
	if err != nil {
		return "", err
	}
	return s.show(ctx, run)
}

func (s *session) statusTool(ctx context.Context, in statusInput) (string, error) {
	seconds := min(in.WaitSeconds, uint(maxWait/time.Second))
	waiting, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	s.await(waiting, in.Run)
	return s.show(ctx, in.Run)
}

func (s *session) show(ctx context.Context, run string) (string, error) {
	r, err := s.own(ctx, run)
	if err != nil {
		return "", err
	}
	budget, _, err := s.budgetView(ctx)
	if err != nil {
		return "", err
	}
	return asJSON(viewRun(r, budget))
}

func (s *session) runsTool(ctx context.Context, _ struct{}) (string, error) {
	budget, runs, err := s.budgetView(ctx)
	if err != nil {
		return "", err
	}
	view := sessionView{budgetView: budget, Runs: []runLine{}}
	for _, run := range runs {
		if r, err := s.own(ctx, run); err == nil { // the others are a person's amendments
			view.Runs = append(view.Runs, runLine{Run: run, Status: r.Status, Title: words.Title(r.Goal), Branch: r.Branch, Cost: r.Cost})
		}
	}
	return asJSON(view)
}

func (s *session) diffTool(ctx context.Context, in diffInput) (string, error) {
	if _, err := s.own(ctx, in.Run); err != nil {
		return "", err
	}
	diff, err := s.runs.Diff(ctx, in.Run, in.Unit)
	if err != nil {
		return "", err
	}
	if diff == "" {
		return "There is no change.", nil
	}
	page := diff[min(in.Offset, uint(len(diff))):]
	if len(page) <= pageBytes {
		return page, nil
	}
	page = page[:pageBytes]
	if end := strings.LastIndexByte(page, '\n'); end > 0 {
		page = page[:end+1]
	}
	return fmt.Sprintf("%s[The diff has %d bytes. For the rest, give the offset %d.]", page, len(diff), int(in.Offset)+len(page)), nil
}

func (s *session) logsTool(ctx context.Context, in logsInput) (string, error) {
	if _, err := s.own(ctx, in.Run); err != nil {
		return "", err
	}
	logs, err := s.runs.Logs(ctx, in.Run, in.Unit)
	if err != nil || len(logs) == 0 {
		return "Nothing was printed.", err
	}
	logs = logs[:min(len(logs), maxListed)]
	var text strings.Builder
	for _, log := range logs {
		data, err := os.ReadFile(log.Path)
		if err != nil {
			return "", err
		}
		end := data[max(0, len(data)-pageBytes/len(logs)):]
		fmt.Fprintf(&text, "==> %s, the last %d of %d bytes\n%s\n", log.Task, len(end), len(data), words.Clean(string(end)))
	}
	return text.String(), nil
}

func (s *session) answerTool(ctx context.Context, in answerInput) (string, error) {
	if _, err := s.own(ctx, in.Run); err != nil {
		return "", err
	}
	if err := s.runs.Answer(ctx, in.Run, mission.Answer{Unit: in.Unit, Text: in.Text, By: answerer}); err != nil {
		return "", err
	}
	text, err := s.resumeTool(ctx, in.runInput)
	if err != nil {
		return "", fmt.Errorf("the answer is recorded, but the run is not resumed: %w", err)
	}
	return text, nil
}

func (s *session) resumeTool(ctx context.Context, in runInput) (string, error) {
	s.mu.Lock()
	r, err := s.own(ctx, in.Run)
	if err == nil {
		err = s.resume(r)
	}
	s.mu.Unlock()
	if err != nil {
		return "", err
	}
	return s.show(ctx, in.Run)
}

func (s *session) stopTool(ctx context.Context, in runInput) (string, error) {
	if l := s.liveRun(in.Run); l != nil {
		l.stop()
		s.await(ctx, in.Run)
	}
	return s.show(ctx, in.Run)
}
