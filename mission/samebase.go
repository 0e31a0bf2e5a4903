package mission

import "context"

// CheckBase fetches ref, and returns an error that matches [ErrInvalid] unless
// it names the commit that a run started from. A resume always goes on from that
// commit, whatever [Config.Base] says, so call this where a person named a base.
func (r *Runs) CheckBase(ctx context.Context, run, ref string) error {
	meta, err := r.meta(ctx, run)
	if err != nil {
		return err
	}
	ws, err := r.cfg.workspace(ctx, meta.Repo, meta.Owner)
	if err != nil {
		return asInput(err)
	}
	defer ws.Close()
	now, err := ws.Fetch(ctx, ref)
	if err != nil {
		return asInput(err)
	}
	if now.Commit != string(meta.Base) {
		return invalid("run %s started from %.12s, but %s is now %.12s, and only an amendment can change its base", run, meta.Base, ref, now.Commit)
	}
	return nil
}
