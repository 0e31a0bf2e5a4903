package mission

import (
	"cmp"
	"context"

	"github.com/muster/muster/internal/message"
)

// nameBranch gives the run the branch that the caller names, if that is free.
func (d *draft) nameBranch(ctx context.Context) error {
	name := d.cfg.Branch
	if name == "" || name == d.created.Branch {
		return nil
	}
	if d.amended.hasDelivered() {
		return invalid("run %s has delivered the branch %s, which an amendment keeps: name no branch, or start a new run", d.created.Parent(), d.created.Branch)
	}
	d.created.Branch = name
	d.created.Named = true
	return asInput(d.site.repo.Store.CheckName(ctx, name))
}

// checkSigning finds a key that cannot be used, before the work is paid for.
func (d *draft) checkSigning(ctx context.Context) error {
	return asInput(d.site.repo.Store.CheckSigning(ctx))
}

func (p place) message(text string) {
	if text == "" {
		return
	}
	if problem := cmp.Or(textProblem(text), message.Problem(text)); problem != "" {
		p.fail("message", "it %s", problem)
	}
}
