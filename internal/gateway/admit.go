package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
)

const (
	// MaxOutputTokens bounds a reply. The programs ask for several times as much,
	// or state no limit, which would reserve most of a budget for one request.
	MaxOutputTokens = 32_000
	// imageTokens allows for an image, which can be small in bytes and large in pixels.
	imageTokens = 16_000
	maxNesting  = 8
)

// object is decoded by exact key. A struct would also take "Model" for "model",
// and so could read a request differently from the provider.
type object map[string]json.RawMessage

func (o object) text(key string) string {
	var s string
	_ = json.Unmarshal(o[key], &s)
	return s
}

func (o object) child(key string) object {
	var c object
	_ = json.Unmarshal(o[key], &c)
	return c
}

// children returns the objects in a list. Text has none.
func (o object) children(key string) []object {
	var list []object
	_ = json.Unmarshal(o[key], &list)
	return list
}

func (o object) encode() json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	// Every value was decoded from JSON, so this cannot fail.
	_ = enc.Encode(o)
	return buf.Bytes()
}

// request is one that may be sent.
type request struct {
	model tier.Model
	body  []byte
	worst tier.USD
}

// admit bounds a request's output, and refuses one whose cost has no bound.
func admit(api api, models tier.Registry, body []byte) (request, error) {
	var fields object
	if err := json.Unmarshal(body, &fields); err != nil || fields == nil {
		return request{}, errors.New("the body is not a JSON object")
	}
	m, ok := models.Find(fields.text("model"))
	if !ok {
		return request{}, fmt.Errorf("model %q has no known price; use %s", fields.text("model"), models[0].ID)
	}
	for _, name := range api.unpriced {
		if !slices.Contains([]string{"", "null", "false", "[]", `"default"`, `"standard"`, `"global"`}, string(fields[name])) {
			return request{}, fmt.Errorf("the cost of %q cannot be bounded", name)
		}
	}
	for _, edit := range fields.child("context_management").children("edits") {
		if !strings.HasPrefix(edit.text("type"), "clear_") {
			return request{}, fmt.Errorf("the cost of %q cannot be bounded", edit.text("type"))
		}
	}
	withoutFiles(fields, 0)
	images, err := inspect(fields, 0)
	if err != nil {
		return request{}, err
	}

	limit := min(MaxOutputTokens, cmp.Or(m.MaxOutputTokens, MaxOutputTokens))
	if asked, err := strconv.Atoi(string(fields[api.limitField])); err == nil && asked > 0 {
		limit = min(limit, asked)
	}
	fields[api.limitField] = json.RawMessage(strconv.Itoa(limit))
	thinking := fields.child("thinking")
	if budget, err := strconv.Atoi(string(thinking["budget_tokens"])); err == nil && budget >= limit {
		// Anthropic wants room for an answer after the thinking.
		thinking["budget_tokens"] = json.RawMessage(strconv.Itoa(limit - 1))
		fields["thinking"] = thinking.encode()
	}
	body = fields.encode()

	prompt := len(body) + images*imageTokens
	if m.ContextTokens > 0 {
		prompt = min(prompt, m.ContextTokens)
	}
	return request{model: m, body: body, worst: model.WorstCase(m, prompt, limit)}, nil
}

// contentKeys hold the lists in which a request, or a part of one, has more parts.
var contentKeys = []string{"system", "messages", "input", "content", "output", "tools"}

const fileNote = `"The file is not shown, because its cost cannot be known beforehand. Read it with a command, such as pdftotext."`

// withoutFiles puts a note in place of each PDF or other file, whose tokens its
// bytes do not bound. A refusal would end the task: the program sends its history
// again with the file in it.
func withoutFiles(o object, depth int) (changed bool) {
	if kind, ok := map[string]string{"document": `"text"`, "input_file": `"input_text"`}[o.text("type")]; ok && depth > 0 {
		maps.DeleteFunc(o, func(key string, _ json.RawMessage) bool { return key != "cache_control" })
		o["type"] = json.RawMessage(kind)
		o["text"] = json.RawMessage(fileNote)
		return true
	}
	if depth > maxNesting {
		return false
	}
	for _, key := range contentKeys {
		children := o.children(key)
		var found bool
		for _, child := range children {
			found = withoutFiles(child, depth+1) || found
		}
		if found {
			o[key], _ = json.Marshal(children) // they were decoded from JSON
			changed = true
		}
	}
	return changed
}

// inspect counts the images in a request or a part of one. It refuses the tools
// that the provider runs, and content whose tokens its bytes do not bound.
func inspect(o object, depth int) (images int, err error) {
	if depth > maxNesting {
		return 0, errors.New("the content is nested too deeply")
	}
	switch kind := o.text("type"); kind {
	case "image", "input_image":
		return 1, nil
	case "document", "input_file", "item_reference", "container_upload":
		return 0, fmt.Errorf("the cost of content of type %q cannot be bounded", kind)
	}
	for _, tool := range o.children("tools") {
		if kind := tool.text("type"); !runsOnClient(kind) {
			return 0, fmt.Errorf("the cost of the provider's tool %q cannot be bounded", kind)
		}
	}
	for _, key := range contentKeys {
		for _, child := range o.children(key) {
			n, err := inspect(child, depth+1)
			if err != nil {
				return 0, err
			}
			images += n
		}
	}
	return images, nil
}

func runsOnClient(toolType string) bool {
	return slices.Contains([]string{"", "custom", "function", "namespace", "local_shell", "apply_patch", "tool_search"}, toolType)
}
