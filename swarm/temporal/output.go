package temporal

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A history may hold 50 MiB and 10,000 signals. These keep a job far under both.
const (
	chunkSize = 256 << 10
	// maxOutput is how much of the start of a job's output is sent. Of the rest,
	// only the last chunkSize is.
	maxOutput = 8 << 20
	// Output is sent every sendEvery, or every 1/slowdown of the job's age.
	sendEvery = 2 * time.Second
	slowdown  = 50
)

// output carries a job's log and progress from its worker. Writes never wait
// for the server.
type output struct {
	mu sync.Mutex
	// unsent starts at offset sent.
	unsent []byte
	sent   int
	action string
	// tail is the end of the overflow bytes that came after maxOutput.
	tail     []byte
	overflow int
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(p), maxOutput-o.sent-len(o.unsent))
	o.unsent = append(o.unsent, p[:n]...)
	o.overflow += len(p) - n
	o.tail = append(o.tail, p[n:]...)
	if len(o.tail) > 2*chunkSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-chunkSize:]...)
	}
	return len(p), nil
}

func (o *output) progress(action string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.action = action
}

// stream sends what the job prints until ctx ends.
func (o *output) stream(ctx context.Context, send func(context.Context, chunk) error) {
	for began := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(sendEvery, time.Since(began)/slowdown)):
		}
		if c, _ := o.next(); len(c.Data) > 0 || c.Action != "" {
			if send(ctx, c) == nil {
				o.advance(c)
				_ = o.flush(ctx, send) // what is left is sent the next time
			}
		}
	}
}

// flush sends all but the last chunk.
func (o *output) flush(ctx context.Context, send func(context.Context, chunk) error) error {
	for c, more := o.next(); more; c, more = o.next() {
		if err := send(ctx, c); err != nil {
			return err
		}
		o.advance(c)
	}
	return nil
}

// finish returns the last chunk, once the job and stream have ended.
func (o *output) finish(ctx context.Context, send func(context.Context, chunk) error) chunk {
	if tail := o.tail[max(0, len(o.tail)-chunkSize):]; len(tail) > 0 {
		if lost := o.overflow - len(tail); lost > 0 {
			o.unsent = fmt.Appendf(o.unsent, "\n[%d bytes left out]\n", lost)
		}
		o.unsent = append(o.unsent, tail...)
	}
	err := o.flush(ctx, send)
	c, _ := o.next()
	if err != nil {
		c.Data = fmt.Appendf(c.Data, "\n[the rest could not be sent: %v]\n", err)
	}
	return c
}

func (o *output) next() (c chunk, more bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(o.unsent), chunkSize)
	return chunk{Offset: o.sent, Data: o.unsent[:n:n], Action: o.action}, n < len(o.unsent)
}

func (o *output) advance(c chunk) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent += len(c.Data)
	o.unsent = o.unsent[len(c.Data):]
	if o.action == c.Action {
		o.action = ""
	}
}
