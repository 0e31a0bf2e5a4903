package agent

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster/muster/agent/internal/tools"
	"github.com/muster/muster/agent/internal/transcript"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
)

// turns is the built-in agent at work on one task.
type turns struct {
	chat *conversation
	box  *tools.Box
	rec  *transcript.Recorder
	// mustAct says that words alone cannot end the work yet.
	mustAct bool
	circles loopDetector
}

// work takes turns until the model has given its last message.
func (w *turns) work(ctx context.Context) (string, error) {
	stumbles := 0
	for range maxTurns {
		reply, stumbled, err := w.next(ctx)
		if err != nil {
			return "", err
		}
		if stumbled != (stumble{}) {
			stumbles++
			if stumbles == maxStumbles {
				return "", stumbled.failure(w.mustAct)
			}
			w.rec.Say(stumbled.note)
			w.chat.remark(stumbled.note)
			continue
		}
		stumbles = 0
		if len(reply.Calls) == 0 {
			return reply.Text, nil
		}
		if err := w.act(ctx, reply); err != nil {
			return "", err
		}
		if summary, asked := w.box.Asked(); asked {
			return summary, nil
		}
	}
	return "", fault.Errorf(fault.Model, "the model did not finish in %d turns; split the task into smaller ones", maxTurns)
}

// next returns the model's next reply, or the way in which that was of no use.
func (w *turns) next(ctx context.Context) (model.Message, stumble, error) {
	resp, err := w.chat.next(ctx)
	if refusal, ok := unparsedReply(err); ok {
		return model.Message{}, unparsed.with(refusal), nil
	}
	if err != nil {
		return model.Message{}, stumble{}, err
	}
	reply := resp.Message
	w.rec.Say(reply.Text)
	switch {
	case resp.Stop == model.StopRefused:
		return reply, stumble{}, fault.Errorf(fault.Model, "the model refused: %s", cmp.Or(transcript.Line(reply.Text, 300), "it gave no reason"))
	case resp.Stop == model.StopLength:
		return reply, cutOff, nil
	case len(reply.Calls) == 0 && strings.TrimSpace(reply.Text) == "":
		return reply, silent, nil
	case len(reply.Calls) == 0 && w.mustAct:
		return reply, idle, nil
	}
	return reply, stumble{}, nil
}

// act runs a reply's calls, and adds it and their results to the history.
func (w *turns) act(ctx context.Context, reply model.Message) error {
	w.mustAct = false
	results, err := w.box.Run(ctx, reply.Calls)
	if err != nil {
		return err
	}
	switch repeats := w.circles.observe(reply.Calls, results, w.chat.wholeTurns()); {
	case repeats == stopAfterRepeats:
		return fault.Errorf(fault.Model, "the model is in a loop: its last %d turns repeated earlier calls, with the same results", repeats)
	case repeats >= warnAfterRepeats:
		results[len(results)-1].Text += loopNote
	}
	instructions := w.box.Instructions(reply.Calls)
	w.rec.Say(instructions)
	w.chat.addTurn(reply, results, instructions)
	return nil
}
