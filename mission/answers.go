package mission

import (
	"context"
	"encoding/json"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/rundir"
	"github.com/muster/muster/ledger"
)

// answersViewVersion is that of cache.json.
const answersViewVersion = 1

// answers is a run's cache of what agents have said, by key. The ledger has
// each answer, and cache.json is a view of them.
type answers struct {
	asking singleflight.Group

	mu      sync.Mutex
	entries map[string]journal.Answer
	// viewed is how many entries cache.json has.
	viewed int
}

func (a *answers) load(ctx context.Context, store ledger.Store, run string) error {
	stored, err := journal.ReadAll[journal.Answer](ctx, store, run, journal.AnswersLog)
	for _, answer := range stored {
		a.add(answer)
	}
	return err
}

// add stores an answer, and reports whether the view has fallen behind by so
// much that writing it again keeps the total work linear.
func (a *answers) add(answer journal.Answer) (stale bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.entries == nil {
		a.entries = map[string]journal.Answer{}
	}
	a.entries[answer.Key] = answer
	return len(a.entries) > a.viewed+a.viewed/8
}

// get returns the answer under key. If there is none, one caller asks for it.
func (a *answers) get(key string, dir rundir.Run, ask func() (journal.Answer, error)) (string, error) {
	answer, err, _ := a.asking.Do(key, func() (any, error) {
		a.mu.Lock()
		answer, ok := a.entries[key]
		a.mu.Unlock()
		if ok {
			return answer.Answer, nil
		}
		answer, err := ask()
		if err == nil && a.add(answer) {
			err = a.flush(dir)
		}
		return answer.Answer, err
	})
	return answer.(string), err
}

// flush brings cache.json up to date.
func (a *answers) flush(dir rundir.Run) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.viewed == len(a.entries) {
		return nil
	}
	data, err := json.Marshal(struct {
		Version int                       `json:"version"`
		Entries map[string]journal.Answer `json:"entries"`
	}{answersViewVersion, a.entries})
	if err != nil {
		return err
	}
	a.viewed = len(a.entries)
	return dir.WriteAnswers(data)
}
