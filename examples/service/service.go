package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/mission"
)

type owner struct {
	Name  string `json:"owner"`
	Token string `json:"token"`
	Repo  string `json:"repo"`
}

type service struct {
	// ctx ends the runs, which outlive the requests that start them.
	ctx     context.Context
	base    mission.Config
	owners  []owner
	running sync.WaitGroup
}

// request is a call by a known owner.
type request struct {
	*http.Request
	cfg  mission.Config
	runs *mission.Runs
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /runs", s.handle(s.start))
	mux.Handle("GET /runs/{run}", s.handle(status))
	mux.Handle("GET /runs/{run}/events", s.handle(events))
	mux.Handle("POST /runs/{run}/approve", s.handle(approve))
	return http.MaxBytesHandler(mux, 1<<20)
}

func (s *service) handle(next func(http.ResponseWriter, request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(s.owners, func(o owner) bool {
			return subtle.ConstantTimeCompare([]byte("Bearer "+o.Token), []byte(r.Header.Get("Authorization"))) == 1
		})
		if i < 0 || s.owners[i].Name == "" { // the empty owner would see every run
			http.Error(w, "unknown token", http.StatusUnauthorized)
			return
		}
		cfg := s.base
		cfg.Owner = s.owners[i].Name
		cfg.Repo = s.owners[i].Repo
		// A plan can ask for any variable of Env by name, so it holds only PATH.
		cfg.Env = slices.DeleteFunc(slices.Clone(cfg.Env), func(v string) bool { return !strings.HasPrefix(v, "PATH=") })
		runs, err := mission.Open(cfg)
		if err == nil {
			err = next(w, request{r, cfg, runs})
		}
		switch {
		case r.Context().Err() != nil: // nobody is listening
		case errors.Is(err, mission.ErrUnknownRun):
			http.Error(w, "no such run", http.StatusNotFound)
		case errors.Is(err, mission.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s *service) start(w http.ResponseWriter, r request) error {
	var body struct {
		Goal string          `json:"goal"`
		Plan mission.Options `json:"plan"`
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	cfg := r.cfg
	cfg.Goal = body.Goal
	cfg.Wait = true
	live, err := mission.Start(s.ctx, cfg, body.Plan.Plan())
	if err != nil {
		return err
	}
	s.running.Go(func() { <-live.Done() })
	// The id could be sent at once. Waiting for the first event makes a bad plan a 400.
	for _, err := range live.Events(r.Context()) {
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(map[string]string{"run": live.ID()})
	}
	_, err = live.Wait()
	return err
}

// decode refuses a key that it does not know, which would otherwise be dropped without a word.
func decode[T any](r request, body *T) error {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	if err := dec.Decode(body); err != nil {
		return fmt.Errorf("%w: %w", mission.ErrInvalid, err)
	}
	return nil
}

func status(w http.ResponseWriter, r request) error {
	report, err := r.runs.Status(r.Context(), r.PathValue("run"))
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(report)
}

// events reads the ledger, so it also follows a run in another process.
func events(w http.ResponseWriter, r request) error {
	after, _ := strconv.ParseUint(r.Header.Get("Last-Event-ID"), 10, 64) // without one, from the start
	w.Header().Set("Content-Type", "text/event-stream")
	for e, err := range r.runs.Follow(r.Context(), r.PathValue("run"), after) {
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", e.Seq, e.Type, e.Data)
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
	}
	return nil
}

// approve insists on the digest, so that a click on a stale page approves nothing.
func approve(_ http.ResponseWriter, r request) error {
	var body struct {
		Task   string `json:"task_id"`
		Digest string `json:"digest"`
	}
	if err := decode(r, &body); err != nil {
		return err
	}
	if body.Digest == "" {
		return fmt.Errorf("%w: send the task_id and digest that the report shows", mission.ErrInvalid)
	}
	return r.runs.Approve(r.Context(), r.PathValue("run"), mission.Decision{Task: body.Task, Digest: body.Digest, By: r.cfg.Owner})
}
