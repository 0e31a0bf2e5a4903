package tools

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type editArgs struct {
	Path string `json:"path" jsonschema:"relative to the root of the checkout"`
	Old  string `json:"old_string" jsonschema:"the exact text to replace, with its indentation and without line numbers"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence"`
}

func (a editArgs) String() string { return a.Path }

// edit matches a line break in the old text with either kind in the file, since
// the model is not shown which they are, and writes the kind that is in use there.
func (b *Box) edit(_ context.Context, a editArgs) (string, error) {
	before := toLF(strings.TrimPrefix(a.Old, bom))
	after := toLF(a.New)
	switch before {
	case "":
		return "", errors.New("old_string is empty; use write to create a file")
	case after:
		return "", errors.New("old_string and new_string are the same")
	}
	content, err := b.load(a.Path)
	if err != nil {
		return "", err
	}
	mark, content := splitBOM(content)
	if mark != "" {
		after = strings.TrimPrefix(after, bom)
	}
	re, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(before), "\n", `\r?\n`))
	if err != nil {
		return "", errors.New("old_string is too long to match; make smaller edits")
	}
	spans := re.FindAllStringIndex(content, -1)
	switch {
	case len(spans) == 0 && strings.Contains(before, replacement) && !utf8.ValidString(content):
		return "", fmt.Errorf("old_string is not in %s, where %s stands for bytes that are not UTF-8. %s", a.Path, replacement, useBash)
	case len(spans) == 0:
		return "", fmt.Errorf("old_string is not in %s. %s", a.Path, b.nearest(content, before))
	case len(spans) > 1 && !a.All:
		return "", fmt.Errorf("old_string occurs %d times in %s, at lines %s; add the text around it to pick one, or set replace_all", len(spans), a.Path, lineNumbers(content, spans))
	case len(spans) > 1 && len(spans)*len(after) > maxFileBytes:
		return "", fmt.Errorf("that would make %s larger than %d MiB", a.Path, maxFileBytes>>20)
	}
	// To the pattern, a byte that is not UTF-8 is the same as the character that is shown for it.
	lossy := max(0, slices.IndexFunc(spans, func(span []int) bool { return !utf8.ValidString(content[span[0]:span[1]]) }))
	if err := b.checkReplace(a.Path, content, content[spans[lossy][0]:spans[lossy][1]], after); err != nil {
		return "", err
	}
	var out strings.Builder
	out.WriteString(mark)
	done := 0
	lineEnd := -1
	usual := allCRLF(content)
	for _, span := range spans {
		if lineEnd < span[0] {
			rest, _, _ := strings.Cut(content[span[0]:], "\n")
			lineEnd = span[0] + len(rest)
		}
		out.WriteString(content[done:span[0]])
		if usual || strings.HasSuffix(content[:lineEnd], "\r") {
			out.WriteString(toCRLF(after))
		} else {
			out.WriteString(after)
		}
		done = span[1]
	}
	out.WriteString(content[done:])
	if err := b.store(a.Path, out.String()); err != nil {
		return "", err
	}
	return fmt.Sprintf("edited %s at line %s", a.Path, lineNumbers(content, spans)), nil
}

func lineNumbers(content string, spans [][]int) string {
	const most = 10
	var numbers []string
	for _, span := range spans[:min(len(spans), most)] {
		numbers = append(numbers, strconv.Itoa(1+strings.Count(content[:span[0]], "\n")))
	}
	if len(spans) > most {
		numbers = append(numbers, "…")
	}
	return strings.Join(numbers, ", ")
}

// nearest shows the part of content that shares the most lines with want,
// spacing aside. Each shared line votes for the place where want would start.
func (b *Box) nearest(content, want string) string {
	const mostLines = 100
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	content = b.cfg.Recorder.Redact(content)
	offsets := map[string][]int{}
	count := 0
	filled := 0
	for line := range strings.Lines(want) {
		if key := squeeze(line); key != "" && count < mostLines {
			offsets[key] = append(offsets[key], count)
			filled++
		}
		count++
	}
	votes := map[int]int{}
	best := 0
	number := 0
	for line := range strings.Lines(content) {
		number++
		for _, offset := range offsets[squeeze(line)] {
			start := number - offset
			votes[start]++
			if votes[start] > votes[best] {
				best = start
			}
		}
	}
	if votes[best] == 0 {
		return "None of its lines is a line of the file. Read the file again, and copy the text without its line numbers."
	}
	hint := "The closest text is:"
	if votes[best] == filled && count <= mostLines {
		hint = "This differs from it only in spaces or tabs:"
	}
	return hint + "\n" + numbered(content, best, count, b.cfg.MaxOutput)
}
