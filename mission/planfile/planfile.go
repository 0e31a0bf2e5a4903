package planfile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster/muster/mission"
	"github.com/muster/muster/tier"
)

// Plan is a decoded plan file. It has not been compiled.
type Plan struct {
	Options mission.Options
	// Digest is the SHA-256 of its text, whatever its encoding and line ends.
	Digest string

	file file
}

// ReadPlan reads a YAML or JSON plan.
func ReadPlan(path string) (Plan, error) {
	text, err := ReadText(path)
	if err != nil {
		return Plan{}, err
	}
	return ParsePlan(path, text)
}

// ParsePlan decodes text as [ReadText] returns it. Errors begin with name.
func ParsePlan(name, text string) (Plan, error) {
	p := Plan{file: file{name, text}}
	if err := p.file.decode(reflect.ValueOf(&p.Options).Elem()); err != nil {
		return Plan{}, err
	}
	sum := sha256.New()
	_, _ = io.CopyN(sum, strings.NewReader(text), int64(len(text))) // in pieces, with no copy of the whole
	p.Digest = hex.EncodeToString(sum.Sum(nil))
	return p, nil
}

// Locate rewrites the [mission.Mistakes] in err to give each one's line in the
// file. It returns any other error as it is.
func (p Plan) Locate(err error) error {
	mistakes, ok := errors.AsType[mission.Mistakes](err)
	if !ok {
		return err
	}
	// Parsing again spares every valid plan from holding its tree for a whole run.
	root, parseErr := p.file.parse()
	if parseErr != nil {
		return err
	}
	found := problems{file: p.file.name}
	byLine := map[int][]mission.Mistake{}
	for _, m := range mistakes {
		line := lineOf(root, m.Path)
		byLine[line] = append(byLine[line], m)
	}
	for _, line := range slices.Sorted(maps.Keys(byLine)) {
		for _, m := range byLine[line] {
			found.add(line, "%s", m)
		}
	}
	return located{"invalid plan:\n  " + strings.ReplaceAll(found.err().Error(), "\n", "\n  "), err}
}

type located struct {
	text string
	err  error
}

func (e located) Error() string { return e.text }
func (e located) Unwrap() error { return e.err }

// lineOf follows a path such as "units[2].needs[0]" as far as the file has it.
func lineOf(n *yaml.Node, path string) int {
	line := n.Line
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		n = target(n)
		i, err := strconv.Atoi(step)
		switch {
		case err == nil && n.Kind != yaml.SequenceNode:
			// One value stood for a list.
		case err == nil && i >= 0 && i < len(n.Content):
			n = n.Content[i]
			line = n.Line
		default:
			key, value := lookup(n, step)
			if key == nil {
				return line
			}
			n = value
			line = key.Line
		}
	}
	return line
}

// ReadModels reads and validates a models file.
func ReadModels(path string) (tier.Registry, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseModels(path, text)
}

func parseModels(name, text string) (tier.Registry, error) {
	var models tier.Registry
	if err := (file{name, text}).decode(reflect.ValueOf(&models).Elem()); err != nil {
		return nil, err
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("%s lists no model", name)
	}
	for i, m := range models {
		models[i].Provider = strings.ToLower(m.Provider)
	}
	if err := models.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return models, nil
}
