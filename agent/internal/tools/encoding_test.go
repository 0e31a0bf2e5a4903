package tools_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoByteIsLostToAnEncoding(t *testing.T) {
	const latin1, utf16 = "caf\xe9 = 1\nb = 2\n", "\xff\xfea\x00\n\x00"
	for name, c := range map[string]struct{ had, tool, args, want, refusal string }{
		"edit of a Latin-1 line":    {latin1, "edit", `"old_string":"caf\ufffd = 1","new_string":"caf\ufffd = 3"`, latin1, "use bash"},
		"edit that drops the byte":  {latin1, "edit", `"old_string":"caf\ufffd","new_string":"cafe"`, latin1, "not UTF-8"},
		"edit that copies the line": {latin1, "edit", `"old_string":"b = 2","new_string":"caf\ufffd = 2"`, latin1, "with bash"},
		"edit that adds UTF-8":      {latin1, "edit", `"old_string":"b","new_string":"é"`, latin1, "would add UTF-8"},
		"edit of two such bytes":    {"gr\xf6\xdfe\n", "edit", `"old_string":"gr\ufffde","new_string":"size"`, "gr\xf6\xdfe\n", "not UTF-8"},
		"edit beside the byte":      {latin1, "edit", `"old_string":" = 1","new_string":" = 3"`, "caf\xe9 = 3\nb = 2\n", ""},
		"write over Latin-1":        {latin1, "write", `"content":"café = 3\n"`, latin1, "use bash"},
		"write over UTF-16":         {utf16, "write", `"content":"b\n"`, utf16, "iconv"},
		"edit of UTF-16":            {utf16, "edit", `"old_string":"a","new_string":"b"`, utf16, "iconv"},
		"write over a binary file":  {"a\x00\n\x00", "write", `"content":"b\n"`, "a\x00\n\x00", "use bash"},
		"write keeps the BOM":       {"\ufeffa\r\n", "write", `"content":"b\nc\n"`, "\ufeffb\r\nc\r\n", ""},
		"write has one BOM":         {"\ufeffa\n", "write", `"content":"\ufeffb\n"`, "\ufeffb\n", ""},
		"edit keeps the BOM":        {"\ufeffa\n", "edit", `"old_string":"\ufeffa","new_string":"b"`, "\ufeffb\n", ""},
		"edit before the first":     {"\ufeffa\n", "edit", `"old_string":"a","new_string":"z\na"`, "\ufeffz\na\n", ""},
		"write keeps mixed ends":    {"a\r\nb\nc\r\n", "write", `"content":"a\nb\nnew\nc"`, "a\r\nb\nnew\r\nc", ""},
		"a real U+FFFD can stay":    {"\ufffd a\n", "write", `"content":"\ufffd b\n"`, "\ufffd b\n", ""},
		"a real U+FFFD can be new":  {"a\n", "write", `"content":"\ufffd\n"`, "\ufffd\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := open(t, files{"f": c.had})
			assert.NotContains(t, b.run("read", `{"path":"f"}`, strings.Contains(c.had, "\x00")), "\ufeff")
			assert.Contains(t, b.run(c.tool, `{"path":"f",`+c.args+`}`, c.refusal != ""), c.refusal)
			assert.Equal(t, c.want, b.Read("f"))
		})
	}
}

func TestLatin1IsNotCopiedToAnotherFile(t *testing.T) {
	for tool, args := range map[string]string{"read": `{"path":"f"}`, "search": `{"pattern":"caf"}`, "bash": `{"command":"cat f"}`} {
		b := open(t, files{"f": "caf\xe9\n"})
		assert.Contains(t, b.ok(tool, args), "caf\ufffd", tool)
		assert.Contains(t, b.fails("write", `{"path":"g","content":"caf\ufffd\n"}`), "with bash", tool)
		assert.NoFileExists(t, b.Dir+"/g")
	}
}

func TestLongLineIsCutBetweenCharacters(t *testing.T) {
	b := open(t, files{"f": "a" + strings.Repeat("é", 1500)})
	assert.NotContains(t, b.ok("read", `{"path":"f"}`), "\ufffd")
}
