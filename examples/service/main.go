// Service runs missions for several owners behind HTTP. Each owner has a token
// and a repository, and sees only their own runs.
//
//	echo '[{"owner": "team-a", "token": "a-long-secret", "repo": "/srv/a.git"}]' > owners.json
//	go run ./examples/service -owners owners.json
//
//	POST /runs                {"goal": "...", "plan": {"units": [...]}}, answers {"run": "..."}
//	GET  /runs/{run}          the report, with what is parked
//	GET  /runs/{run}/events   server-sent events, from Last-Event-ID on
//	POST /runs/{run}/approve  {"task_id": "...", "digest": "..."}
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster/muster/mission"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	file := flag.String("owners", "owners.json", "the owners file")
	flag.Parse()
	if err := serve(*listen, *file); err != nil {
		log.Fatal(err)
	}
}

func serve(listen, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var owners []owner
	if err := json.Unmarshal(text, &owners); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	s := &service{ctx: ctx, base: mission.FromEnv(), owners: owners}
	defer s.running.Wait() // the runs record that they were interrupted
	defer stop()
	server := &http.Server{Addr: listen, Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
