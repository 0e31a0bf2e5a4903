package planfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/mission"
)

// file is the text of a YAML or JSON file, and the name that errors give it.
type file struct{ name, text string }

// parse returns the file's one value, with its aliases known to be harmless.
func (f file) parse() (*yaml.Node, error) {
	if strings.TrimSpace(f.text) == "" {
		return nil, fmt.Errorf("%s is empty", f.name)
	}
	if strings.HasPrefix(strings.TrimSpace(f.text), "```") {
		return nil, fmt.Errorf("%s starts with a Markdown code fence: remove the lines with ```", f.name)
	}
	// YAML parsers refuse some JSON, such as an emoji escaped as two halves.
	isJSON := strings.EqualFold(filepath.Ext(f.name), ".json")
	if isJSON || strings.ContainsAny(strings.TrimSpace(f.text)[:1], "[{") {
		root, err := f.parseJSON()
		if err == nil || isJSON || errors.Is(err, errTooManyUnits) || errors.Is(err, errTooManyValues) {
			return root, err
		}
	}
	return f.parseYAML()
}

func (f file) parseYAML() (*yaml.Node, error) {
	if blockUnits(f.text) > mission.MaxUnits {
		return nil, fmt.Errorf("%s: %w", f.name, errTooManyUnits)
	}
	marks := 0
	for _, mark := range []string{",", ": ", ":\n", "- ", "-\n", "? ", "?\n"} {
		marks += strings.Count(f.text, mark)
	}
	if marks > maxValues {
		return nil, fmt.Errorf("%s: %w", f.name, errTooManyValues)
	}
	var limit nesting
	loader, err := yaml.NewLoader(strings.NewReader(f.text), yaml.WithPlugin(&limit))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := loader.Load(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s is empty", f.name)
		case errors.Is(err, io.EOF):
			return root, f.checkAliases(root)
		case limit.err != nil:
			return nil, fmt.Errorf("%s: %w", f.name, limit.err)
		case err != nil:
			return nil, f.syntaxError(err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second document starts here: a file holds one, so remove the `---` or split the file", f.name, doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

func (f file) syntaxError(err error) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	message := e.Message
	hint := "check the indentation, and quote text that has `: ` or ` #` in it or starts with a symbol"
	if e.ContextMsg != "" && e.ContextMark.Line != e.Mark.Line {
		message = fmt.Sprintf("%s (%s from line %d)", message, e.ContextMsg, e.ContextMark.Line)
	}
	if line := f.line(e.Mark.Line); strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
		hint = "indent with spaces, not tabs"
	} else if before, _, found := strings.Cut(f.text, "\u00a0"); found && strings.Count(before, "\n") < e.Mark.Line {
		hint = fmt.Sprintf("line %d has a no-break space, which YAML does not take for a space", strings.Count(before, "\n")+1)
	}
	return fmt.Errorf("%s:%d: not valid YAML: %s; %s", f.name, max(e.Mark.Line, 1), message, hint)
}

func (f file) line(number int) string {
	for line := range strings.Lines(f.text) {
		number--
		if number == 0 {
			return line
		}
	}
	return ""
}

// parseJSON builds the same tree as the YAML parser does.
func (f file) parseJSON() (*yaml.Node, error) {
	dec := json.NewDecoder(strings.NewReader(f.text))
	dec.UseNumber()
	top := &yaml.Node{}
	open := []*yaml.Node{top}
	var units *yaml.Node
	line := 1
	counted := 0
	for values := 0; ; values++ {
		token, err := dec.Token()
		offset := int(dec.InputOffset())
		line += strings.Count(f.text[counted:offset], "\n")
		counted = offset
		switch {
		case errors.Is(err, io.EOF) && len(open) == 1:
			return top.Content[0], nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s:%d: not valid JSON: what opens here is never closed", f.name, open[len(open)-1].Line)
		case err != nil:
			return nil, fmt.Errorf("%s:%d: not valid JSON, which has no comments and no comma after a last item: %w", f.name, line, err)
		case len(open) == 1 && len(top.Content) > 0:
			return nil, fmt.Errorf("%s:%d: a second document starts here: a file holds one", f.name, line)
		case values > maxValues:
			return nil, fmt.Errorf("%s: %w", f.name, errTooManyValues)
		case token == json.Delim('}') || token == json.Delim(']'):
			open = open[:len(open)-1]
			continue
		}
		n := jsonNode(token)
		parent := open[len(open)-1]
		n.Line = line
		if before := len(parent.Content); len(open) == 2 && n.Kind == yaml.SequenceNode && before > 0 && parent.Content[before-1].Value == "units" {
			units = n
		}
		parent.Content = append(parent.Content, n)
		if parent == units && len(units.Content) > mission.MaxUnits {
			return nil, fmt.Errorf("%s: %w", f.name, errTooManyUnits)
		}
		if n.Kind != yaml.ScalarNode {
			open = append(open, n)
			if len(open) > maxDepth {
				return nil, fmt.Errorf("%s:%d: %w", f.name, line, errTooDeep)
			}
		}
	}
}

func jsonNode(token json.Token) *yaml.Node {
	switch t := token.(type) {
	case json.Delim:
		if t == '{' {
			return &yaml.Node{Kind: yaml.MappingNode}
		}
		return &yaml.Node{Kind: yaml.SequenceNode}
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: t}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
}

const nullTag = "!!null"

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == nullTag }

// target returns what an alias stands for, and any other node as it is.
func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// lookup returns a mapping's entry, or nils.
func lookup(n *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == name {
			return n.Content[i], n.Content[i+1]
		}
	}
	return nil, nil
}
