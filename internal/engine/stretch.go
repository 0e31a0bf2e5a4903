package engine

import (
	"context"

	"github.com/muster/muster/internal/land"
	"github.com/muster/muster/mission/event"
	"github.com/muster/muster/mission/ids"
)

// stretch is a part of the line that answers to one set of judges. A new one
// begins at each change whose edits of judges were accepted, so that to accept
// one change excuses none before it.
type stretch struct {
	judges ids.Commit
	// whole is set if judges is a mix: the earlier judges, with the accepted edits
	// and no others. It is then the accepted commit itself, for a proof that the
	// mix cannot serve. unread says that only `unprotect` accepted that commit.
	whole  ids.Commit
	unread bool
	// edited says that the line has edits of these judges that nobody accepted.
	edited bool
	// code is the stretch's last commit, after end entries of the line.
	code ids.Commit
	end  int
}

// stretches divides the entries from one index to another. It leaves out those
// stretches that a full check has covered, and those of earlier missions.
func (e *Engine) stretches(ctx context.Context, line land.Line, from, to int) (list []stretch, err error) {
	missions := e.missions()
	current := missions[len(missions)-1].ID
	s := stretch{judges: line.At(from)}
	for i := from; i < to; i++ {
		entry := &line.Entries[i]
		switch {
		case entry.Unit.Mission() != current:
			s = stretch{judges: entry.Commit}
		case entry.Accepted || entry.Unprotected:
			s.code = line.At(i)
			s.end = i
			if i >= line.Floor {
				list = append(list, s)
			}
			s, err = e.stretchAfter(ctx, s, entry)
			if err != nil {
				return nil, err
			}
		case entry.EditsJudges:
			s.edited = true
		}
	}
	s.code = line.At(to)
	s.end = to
	return append(list, s), nil
}

// stretchAfter returns the stretch that an accepted entry begins.
func (e *Engine) stretchAfter(ctx context.Context, s stretch, entry *event.Entry) (stretch, error) {
	edited := s.edited || entry.EditsJudges && !entry.Accepted
	// Whoever read a change that the full check had faulted was shown the earlier edits' effect.
	if !edited || entry.Accepted && entry.Breach != nil {
		return stretch{judges: entry.Commit}, nil
	}
	next := stretch{whole: entry.Commit, unread: !entry.Accepted, edited: true}
	key := [2]ids.Commit{s.judges, entry.Commit}
	if known, ok := e.mixedJudges.Load(key); ok {
		next.judges = known.(ids.Commit)
		return next, nil
	}
	mixed, err := e.mix(ctx, e.currentRules(), entry.Commit, s.judges, e.missions().Unit(entry.Unit).Unprotect)
	if err == nil && entry.Accepted {
		mixed, err = e.withFilesOf(ctx, mixed, entry)
	}
	if err != nil {
		return next, err
	}
	e.mixedJudges.Store(key, mixed)
	next.judges = mixed
	return next, nil
}

// withFilesOf returns a commit with the files that an entry changed, as it left them.
func (e *Engine) withFilesOf(ctx context.Context, commit ids.Commit, entry *event.Entry) (ids.Commit, error) {
	files, err := e.cfg.Repo.Changes(ctx, entry.From, entry.Snapshot)
	if err != nil {
		return "", err
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	tree, err := e.cfg.Repo.Pick(ctx, commit, entry.Commit, paths)
	if err != nil {
		return "", err
	}
	return e.commits.scratch(ctx, tree, entry.Commit)
}
