package model

import "sync"

// outputLimits finds how much output a piece of work needs. Reasoning counts
// toward the limit, so a hard task may need all that the model allows; but each
// request reserves its whole limit, so starting there would tie up the budget.
type outputLimits struct {
	mu     sync.Mutex
	raised map[string]int // by model
}

// outputGrowth is large because each answer that is cut off is paid for.
const outputGrowth = 4

// send sets the request's limit, and raises one that the caller did not choose
// for as long as it cuts the answer off.
func (l *outputLimits) send(req Request, generate func(Request) (Response, error)) (Response, error) {
	chosen := req.MaxTokens > 0
	req.MaxTokens = req.OutputLimit()
	if chosen {
		return generate(req)
	}
	ceiling := req.Model.MaxOutputTokens
	if req.Model.ContextTokens > 0 {
		ceiling = min(ceiling, req.Model.ContextTokens/4)
	}
	for {
		req.MaxTokens = l.atLeast(req.Model.ID, req.MaxTokens)
		resp, err := generate(req)
		// A full context cuts an answer off too, well short of the limit.
		reached := resp.Stop == StopLength && (resp.Usage == nil || resp.Usage.Output > int64(req.MaxTokens/2))
		// A little more room is not worth paying for the answer again.
		if err != nil || !reached || ceiling <= req.MaxTokens+req.MaxTokens/4 {
			return resp, err
		}
		req.MaxTokens = min(req.MaxTokens*outputGrowth, ceiling)
	}
}

// atLeast raises a model's limit to tokens, and returns what it now is.
func (l *outputLimits) atLeast(id string, tokens int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.raised == nil {
		l.raised = map[string]int{}
	}
	l.raised[id] = max(l.raised[id], tokens)
	return l.raised[id]
}
