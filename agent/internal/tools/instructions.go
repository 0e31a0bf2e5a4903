package tools

import (
	"encoding/json"
	"path/filepath"
	"regexp"

	"github.com/muster/muster/model"
)

// maxCommandWords bounds the words of a command that are taken for paths.
const maxCommandWords = 64

var commandWord = regexp.MustCompile(`[\pL\pN_./@+-]+`)

// Instructions returns the project's instructions for the folders that the calls
// worked in, less those that were given before.
//
// A question gets none: its checkout may be a change under review, whose author wrote them.
func (b *Box) Instructions(calls []model.ToolCall) string {
	if b.cfg.ReadOnly {
		return ""
	}
	var paths []string
	for _, c := range calls {
		var args struct{ Path, Command string }
		if c.Name == "search" || c.Name == "list" || json.Unmarshal(c.Args, &args) != nil {
			continue
		}
		for _, word := range append(commandWord.FindAllString(args.Command, maxCommandWords), args.Path) {
			if rel, err := b.local(word); err == nil {
				paths = append(paths, filepath.ToSlash(rel))
			}
		}
	}
	instructions, _ := b.guidance.Above(paths...) // instructionFile never fails
	return instructions
}

// instructionFile takes a file that cannot be read for one that is not there.
func (b *Box) instructionFile(name string) (string, error) {
	content, _ := b.load(name)
	return b.cfg.Recorder.Redact(content), nil
}
