package wire

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/model"
)

// Negotiator finds the form of request that a server takes. A rejected request
// costs nothing, so it can be sent again within one try. The zero value is ready.
type Negotiator struct {
	mu      sync.Mutex
	learned map[server]Objections
}

type server struct{ baseURL, model string }

// Objections are the words that a server used in rejecting requests.
type Objections map[string]bool

// Send calls send, and again each time that the server rejects the request
// with a new one of words. Objections that led to an answer are remembered for
// the model. A rejected schema moves into the instructions.
func (n *Negotiator) Send(req model.Request, words []string, send func(model.Request, Objections) (model.Response, error)) (model.Response, error) {
	key := server{BaseURL(req.Model), req.Model.ID}
	objections := Objections{}
	n.mu.Lock()
	maps.Copy(objections, n.learned[key])
	n.mu.Unlock()
	for {
		resp, err := send(req, objections)
		if err == nil {
			n.learn(key, objections)
			return resp, nil
		}
		reason := rejection(err)
		mentioned := func(word string) bool { return strings.Contains(reason, word) }
		if i := slices.IndexFunc(words, func(w string) bool { return mentioned(w) && !objections[w] }); i >= 0 {
			objections[words[i]] = true
		} else if len(req.Schema) > 0 && slices.ContainsFunc([]string{"schema", "format", "mime"}, mentioned) {
			req = SchemaInPrompt(req)
		} else {
			return resp, err
		}
	}
}

func (n *Negotiator) learn(key server, objections Objections) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.learned == nil {
		n.learned = map[server]Objections{}
	}
	n.learned[key] = objections
}

// rejection returns the reason, if err is an objection to the request's form.
func rejection(err error) string {
	e, ok := errors.AsType[*model.Error](err)
	if !ok || !e.Unbilled || errors.Is(e, model.ErrContext) ||
		e.Status != http.StatusBadRequest && e.Status != http.StatusUnprocessableEntity {
		return ""
	}
	return strings.ToLower(e.Message)
}

// SchemaInPrompt asks for typed output in words, in place of the parameter.
func SchemaInPrompt(req model.Request) model.Request {
	if len(req.Schema) > 0 {
		req.System = strings.TrimSpace(req.System + "\n\nYour final answer must be only JSON that follows this schema:\n" + string(req.Schema))
		req.Schema = nil
	}
	return req
}
