package main

import (
	"fmt"
	"net"
	"sync"
	"time"
)

// tally counts the runs of a command from outside, so that the count does not rest
// on what Muster records. The command needs the network, for the loopback.
type tally struct {
	listener net.Listener
	served   chan struct{}
	mu       sync.Mutex
	times    []time.Time
}

// newTally returns a tally that lasts as long as the row.
func (b *bench) newTally() (*tally, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &tally{listener: listener, served: make(chan struct{})}
	go t.serve()
	b.cleanups = append(b.cleanups, t.close)
	return t, nil
}

func (t *tally) serve() {
	defer close(t.served)
	for {
		conn, err := t.listener.Accept()
		if err != nil {
			return
		}
		t.mu.Lock()
		t.times = append(t.times, time.Now())
		t.mu.Unlock()
		fmt.Fprintln(conn)
		_ = conn.Close()
	}
}

func (t *tally) close() error {
	err := t.listener.Close()
	<-t.served
	return err
}

// counted returns bash that is counted, and then runs script.
func (t *tally) counted(script string) string {
	return fmt.Sprintf("read -r </dev/tcp/127.0.0.1/%d\n%s", t.listener.Addr().(*net.TCPAddr).Port, script)
}

// between returns how many runs began in that time.
func (t *tally) between(from, to time.Time) (runs float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, at := range t.times {
		if !at.Before(from) && !at.After(to) {
			runs++
		}
	}
	return runs
}
