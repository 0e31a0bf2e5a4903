// Package tools is what the built-in agent can do in a checkout: read, search,
// list, edit and write its files, and run commands.
package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/guidance"
	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/model"
)

// parallelReads bounds the files that one turn holds in memory at once.
const parallelReads = 8

// Config says what the tools work on.
type Config struct {
	Dir string
	// ShellDir is the path of Dir for commands, and so in their output.
	ShellDir string
	ReadOnly bool
	// Prompt is the task, whose instructions are not given again.
	Prompt string
	Proofs []string
	// Check, if set, judges the work in place of a run of Proofs.
	Check func(ctx context.Context) (passed bool, report string, err error)
	// Waited, if set, returns the time spent on checks, which CommandTimeout leaves out.
	Waited func() time.Duration
	// Start runs a process in the sandbox, and redacts its output.
	Start func(ctx context.Context, p proof.Process) (exit int, err error)
	// CommandTimeout stops a command that the model runs.
	CommandTimeout time.Duration
	// MaxOutput bounds each result, in bytes.
	MaxOutput int
	Recorder  *transcript.Recorder
}

// Box is the set of tools for one task.
type Box struct {
	cfg   Config
	root  *os.Root
	tools []tool
	// showedReplacement says that the model has seen the character that stands
	// for bytes that are not UTF-8, and so may copy it.
	showedReplacement atomic.Bool
	guidance          *guidance.Reader
	// parting is the summary with which the model stopped to ask, once it has.
	parting *string
}

type tool struct {
	model.Tool
	// reads marks a tool that changes nothing, and so may run beside its like.
	reads bool
	// bind checks the arguments, and returns the call and a few words about it.
	bind func(args json.RawMessage) (subject string, call func(context.Context) (string, error), err error)
}

// fatal is an error that is not the model's to fix.
type fatal struct{ error }

// Open returns the tools for a checkout.
func Open(cfg Config) (*Box, error) {
	root, err := os.OpenRoot(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("opening the checkout: %w", err)
	}
	b := &Box{cfg: cfg, root: root}
	b.guidance = guidance.NewReader(b.instructionFile, cfg.Prompt)
	b.tools = []tool{
		define("read", true, "Read a text file. Each line comes after its number and a tab, which are not part of the file.", b.read),
		define("search", true, "Find the lines that match a regular expression, as path:line:text.", b.search),
		define("list", true, "List a folder, or find files by a glob.", b.list),
		define("bash", false, "Run a command with bash in the root of the checkout. Each call is a new shell with no input; background processes end with it. Long output loses its middle.", b.bash),
	}
	if cfg.ReadOnly {
		return b, nil
	}
	b.tools = append(b.tools,
		define("edit", false, "Replace exact text in a file. The old text must occur once, unless replace_all is set.", b.edit),
		define("write", false, "Create a file and its folders, or replace all of a file.", b.write),
		define("ask", false, "Stop, and put a question to a person, or tell them that the task, or a test that you must make pass, is wrong. This ends your work, so make your edits first; they are kept. It is the same as writing to $MUSTER_ASK and stopping.", b.ask))
	switch {
	case cfg.Check != nil:
		b.tools = append(b.tools, define("run_proofs", false, "Have your work so far judged as it will be at the end. It is the same as running $MUSTER_CHECK.", b.check))
	case len(cfg.Proofs) > 0:
		b.tools = append(b.tools, define("run_proofs", false, "Run the commands that your work will be judged by.", b.prove))
	}
	return b, nil
}

// Close releases the checkout.
func (b *Box) Close() error { return b.root.Close() }

// Definitions describes the tools to a model.
func (b *Box) Definitions() []model.Tool {
	defs := make([]model.Tool, len(b.tools))
	for i, t := range b.tools {
		defs[i] = t.Tool
	}
	return defs
}

// Run runs one turn's calls in order, except that neighbours that only read run
// at once. A call that fails has a result that tells the model why. The error is
// for what the model cannot fix: ctx, or a broken sandbox. No call runs after
// one that asks: see [Box.Asked].
func (b *Box) Run(ctx context.Context, calls []model.ToolCall) ([]model.ToolResult, error) {
	results := make([]model.ToolResult, len(calls))
	for next := 0; next < len(calls) && b.parting == nil; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		first := next
		for next++; next < len(calls) && b.find(calls[first].Name).reads && b.find(calls[next].Name).reads; {
			next++
		}
		var g errgroup.Group
		g.SetLimit(parallelReads)
		for i := first; i < next; i++ {
			g.Go(func() (err error) {
				results[i], err = b.call(ctx, calls[i])
				return err
			})
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
	}
	return results, ctx.Err()
}

func (b *Box) call(ctx context.Context, c model.ToolCall) (model.ToolResult, error) {
	t := b.find(c.Name)
	subject, call, err := t.bind(c.Args)
	b.cfg.Recorder.Act(strings.TrimSpace(c.Name + " " + subject))
	var output string
	if err == nil {
		output, err = call(ctx)
	}
	if f, ok := errors.AsType[fatal](err); ok {
		return model.ToolResult{}, f.error
	}
	if err != nil {
		output = text.ClipMiddle(err.Error(), 2*b.cfg.MaxOutput)
	}
	if strings.Contains(output, replacement) {
		b.showedReplacement.Store(true)
	}
	if err != nil || !t.reads {
		b.cfg.Recorder.Say(output)
	}
	return model.ToolResult{ID: c.ID, Name: c.Name, Text: output, IsError: err != nil}, nil
}

// find returns the named tool, or one whose every call says that there is none.
func (b *Box) find(name string) tool {
	if i := slices.IndexFunc(b.tools, func(t tool) bool { return t.Name == name }); i >= 0 {
		return b.tools[i]
	}
	return tool{bind: func(json.RawMessage) (string, func(context.Context) (string, error), error) {
		var names []string
		for _, t := range b.tools {
			names = append(names, t.Name)
		}
		return "", nil, fmt.Errorf("there is no tool %q; the tools are %s", name, strings.Join(names, ", "))
	}}
}

// define derives a tool's schema, and the check of its arguments, from their type.
func define[A fmt.Stringer](name string, reads bool, description string, run func(context.Context, A) (string, error)) tool {
	schema := must(jsonschema.For[A](nil))
	if schema.Properties == nil {
		// Some servers refuse an object schema that lacks the field.
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	text := must(json.Marshal(schema))
	t := tool{Tool: model.Tool{Name: name, Description: description, Schema: text}, reads: reads}
	t.bind = func(raw json.RawMessage) (string, func(context.Context) (string, error), error) {
		var args A
		if err := decode(raw, schema, &args); err != nil {
			return "", nil, fmt.Errorf("%s was not run: %w. Its arguments are one JSON object of this shape: %s", name, err, text)
		}
		return args.String(), func(ctx context.Context) (string, error) { return run(ctx, args) }, nil
	}
	return t
}

// must is for the schemas of this package's own types, which no input can break.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
