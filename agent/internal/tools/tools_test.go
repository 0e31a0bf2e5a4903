package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/internal/agenttest"
	"github.com/muster/muster/agent/internal/tools"
	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/internal/proof"
	"github.com/muster/muster/model"
)

const maxOutput = 4000

type files = map[string]string

type box struct {
	*agenttest.Shell
	t     *testing.T
	tools *tools.Box
}

func open(t *testing.T, content files, change ...func(*tools.Config)) box {
	shell := agenttest.NewShell(t, content)
	cfg := tools.Config{
		Dir: shell.Dir, MaxOutput: maxOutput, CommandTimeout: time.Minute,
		Recorder: transcript.New("", nil, nil, strings.NewReplacer("s3cret-value", "[redacted]").Replace),
		Start: func(ctx context.Context, p proof.Process) (int, error) {
			return shell.Run(ctx, agent.Command{Args: p.Args, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr})
		},
	}
	for _, f := range change {
		f(&cfg)
	}
	b, err := tools.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return box{shell, t, b}
}

func call(name, args string) model.ToolCall {
	return model.ToolCall{Name: name, Args: json.RawMessage(args)}
}

func (b box) run(name, args string, fails bool) string {
	b.t.Helper()
	results, err := b.tools.Run(b.t.Context(), []model.ToolCall{call(name, args)})
	require.NoError(b.t, err)
	assert.Equal(b.t, fails, results[0].IsError, "%s %s: %s", name, args, results[0].Text)
	return results[0].Text
}

func (b box) ok(name, args string) string { b.t.Helper(); return b.run(name, args, false) }

func (b box) fails(name, args string) string { b.t.Helper(); return b.run(name, args, true) }

func TestReadSearchAndList(t *testing.T) {
	b := open(t, files{"a.go": "one\r\ntwo\r\nthree", "d/b.go": "two\n", "d/c.txt": "two\n", "bin": "two\x00", "node_modules/m.go": "two\n", "empty": ""})
	assert.Equal(t, "1\tone\n2\ttwo\n3\tthree\n", b.ok("read", fmt.Sprintf(`{"path":%q}`, b.Dir+"/a.go")))
	assert.Equal(t, "2\ttwo\n[the file has 3 lines; read on from offset 3]\n", b.ok("read", `{"path":"a.go","offset":2,"limit":1}`))
	assert.Contains(t, b.ok("read", `{"path":"a.go","offset":9}`), "only 3 lines")
	assert.Contains(t, b.ok("read", `{"path":"empty"}`), "empty")
	assert.Contains(t, b.fails("read", `{"path":"bin"}`), "binary")
	assert.Contains(t, b.fails("read", `{"path":"d"}`), "not a regular file")
	assert.Contains(t, b.fails("read", `{"path":"nope"}`), "does not exist")

	assert.Equal(t, "a.go:2:two\nd/b.go:1:two\nd/c.txt:1:two\n", b.ok("search", `{"pattern":"^two$"}`))
	assert.Equal(t, "d/b.go:1:two\n", b.ok("search", `{"pattern":"(?i)TW","path":"d","glob":"*.go"}`))
	assert.Equal(t, "node_modules/m.go:1:two\n", b.ok("search", `{"pattern":"two","path":"node_modules"}`))
	assert.Equal(t, "a.go:1:one\n", b.ok("search", `{"pattern":"one","path":"a.go"}`))
	assert.Equal(t, "no match", b.ok("search", `{"pattern":"four"}`))
	assert.Contains(t, b.fails("search", `{"pattern":"("}`), "missing closing )")

	assert.Equal(t, "a.go\nbin\nd/\nempty\nnode_modules/\n", b.ok("list", `{}`))
	assert.Equal(t, "a.go\nd/b.go\n", b.ok("list", `{"glob":"*.go"}`))
	assert.Contains(t, b.fails("list", `{"glob":"["}`), "not a valid glob")
}

func TestAPathFromACommandsOutputIsInTheCheckout(t *testing.T) {
	b := open(t, files{"a.go": "one\n"}, func(c *tools.Config) { c.ShellDir = "/muster/checkout" })
	assert.Equal(t, "1\tone\n", b.ok("read", `{"path":"/muster/checkout/a.go"}`))
	assert.Contains(t, b.fails("read", `{"path":"/muster/checkout/../home/a.go"}`), "outside the checkout")
}

func TestEdit(t *testing.T) {
	for name, c := range map[string]struct{ before, args, after, complaint string }{
		"once":            {"a.b\naxb\n", `"old_string":"a.b","new_string":"$1"`, "$1\naxb\n", ""},
		"all":             {"a a\n", `"old_string":"a","new_string":"","replace_all":true`, " \n", ""},
		"CRLF":            {"a\r\nb\r\nc", `"old_string":"b\nc","new_string":"x\ny\nz"`, "a\r\nx\r\ny\r\nz", ""},
		"CRLF from a gap": {"a\r\nb\r\n", `"old_string":"\nb","new_string":"\nc"`, "a\r\nc\r\n", ""},
		"mixed endings":   {"a\r\na\n", `"old_string":"a","new_string":"x\ny","replace_all":true`, "x\r\ny\r\nx\ny\n", ""},
		"not UTF-8":       {"caf\xe9 a", `"old_string":" a","new_string":" b"`, "caf\xe9 b", ""},
		"ambiguous":       {"a\nb\na\n", `"old_string":"a","new_string":"c"`, "", "2 times in f, at lines 1, 3"},
		"indentation":     {"x\n\tif a {\n\t\tb\n", `"old_string":"  if a {\n    b","new_string":"c"`, "", "only in spaces or tabs:\n2\t\tif a {\n3\t\t\tb\n"},
		"one line off":    {"x\na\nb\nc\n", `"old_string":"a\nB\nc","new_string":"d"`, "", "closest text is:\n2\ta\n3\tb\n4\tc\n"},
		"absent":          {"a\n", `"old_string":"1\ta","new_string":"d"`, "", "without its line numbers"},
		"empty":           {"a\n", `"old_string":"","new_string":"d"`, "", "use write"},
		"no new text":     {"a\n", `"old_string":"a"`, "", `"new_string" is missing`},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, files{"f": c.before})
			assert.Contains(t, b.run("edit", `{"path":"f",`+c.args+`}`, c.complaint != ""), c.complaint)
			if c.complaint != "" {
				c.after = c.before
			}
			assert.Equal(t, c.after, b.Read("f"))
		})
	}
}

func TestWriteKeepsModeAndLineEndings(t *testing.T) {
	b := open(t, files{"run": "#!/bin/sh\nexit 1\n", "dos": "a\r\n"})
	b.ok("write", `{"path":"run","content":"echo ran"}`)
	b.ok("write", `{"path":"dos","content":"b\nc\n"}`)
	b.ok("write", `{"path":"new/deep/empty","content":""}`)
	assert.Equal(t, "ran\n", b.ok("bash", `{"command":"./run"}`))
	assert.Equal(t, "b\r\nc\r\n", b.Read("dos"))
	assert.Empty(t, b.Read("new/deep/empty"))
}

func TestFileToolsStayInTheCheckout(t *testing.T) {
	outside := agenttest.Folder(t, files{"f": "private"})
	b := open(t, files{"inside": "mine"})
	up, err := filepath.Rel(b.Dir, outside)
	require.NoError(t, err)
	for link, target := range (files{"dir": outside, "relative": up, "file": outside + "/f", "dangling": outside + "/new", "fine": "inside"}) {
		require.NoError(t, os.Symlink(target, filepath.Join(b.Dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(b.Dir, "fifo"), 0o600))

	for _, path := range []string{outside + "/f", up + "/f", "dir/f", "relative/f", "dir/sub/new", "file", "dangling", "fifo", "fifo/x"} {
		assert.NotContains(t, b.fails("read", fmt.Sprintf(`{"path":%q}`, path)), "private")
		b.fails("write", fmt.Sprintf(`{"path":%q,"content":"x"}`, path))
		b.fails("edit", fmt.Sprintf(`{"path":%q,"old_string":"private","new_string":"x"}`, path))
		b.fails("list", fmt.Sprintf(`{"path":%q}`, path))
	}
	b.fails("list", `{"path":"dir"}`)
	b.fails("search", `{"pattern":"private","path":"relative"}`)
	assert.Equal(t, "no match", b.ok("search", `{"pattern":"private"}`))
	assert.Equal(t, "1\tmine\n", b.ok("read", `{"path":"fine"}`))
	assert.Equal(t, "f\nprivate", b.ok("bash", `{"command":"ls dir/; cat file"}`), "nothing outside changed")
}

func TestFileTextIsRedacted(t *testing.T) {
	b := open(t, files{".env": "A=1\nKEY=s3cret-value\n", "long": strings.Repeat("x", 1994) + "s3cret-value"})
	for _, text := range []string{
		b.ok("read", `{"path":".env"}`),
		b.ok("read", `{"path":"long"}`),
		b.ok("search", `{"pattern":"KEY"}`),
		b.fails("edit", `{"path":".env","old_string":"A=1\nKEY=?","new_string":"x"}`),
	} {
		assert.NotContains(t, text, "s3c")
	}
	assert.Equal(t, "no match", b.ok("search", `{"pattern":"KEY=s3"}`))
}

func TestOutputIsBounded(t *testing.T) {
	b := open(t, files{"many": strings.Repeat("line\n", 100_000), "huge": ""})
	require.NoError(t, os.Truncate(filepath.Join(b.Dir, "huge"), 1<<32))
	for want, text := range (files{
		"read on from offset": b.ok("read", `{"path":"many"}`),
		"there is more":       b.ok("search", `{"pattern":"line"}`),
		"larger than 16 MiB":  b.fails("read", `{"path":"huge"}`),
		"100000\n\n[exit sta": b.fails("bash", `{"command":"seq 100000; exit 2"}`),
	}) {
		assert.Contains(t, text, want)
		assert.Less(t, len(text), maxOutput+200)
	}
}

func TestBadCallsAreExplained(t *testing.T) {
	b := open(t, nil, func(c *tools.Config) { c.CommandTimeout = time.Millisecond })
	assert.Contains(t, b.fails("grep", `{}`), "the tools are read, search")
	assert.Contains(t, b.fails("bash", `{"cmd":"ls"}`), `"command" is missing`)
	assert.Contains(t, b.fails("bash", `{"command":["ls"]}`), `"type":"string"`)
	assert.Contains(t, b.fails("bash", `{"command":"a\u0000"}`), "NUL")
	assert.Contains(t, b.fails("bash", `{"command":"sleep 600"}`), "stopped after 1ms")
}

func TestReadsRunTogetherAndWritesInOrder(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	meet := func(s string) string {
		if s == "old" {
			both.Done()
			both.Wait()
		}
		return s
	}
	b := open(t, files{"f": "old"}, func(c *tools.Config) { c.Recorder = transcript.New("", nil, nil, meet) })
	read := call("read", `{"path":"f"}`)
	results, err := b.tools.Run(t.Context(), []model.ToolCall{read, read, call("write", `{"path":"f","content":"new"}`), read})
	require.NoError(t, err)
	assert.Equal(t, []string{"1\told\n", "1\told\n", "1\tnew\n"}, []string{results[0].Text, results[1].Text, results[3].Text})
}
