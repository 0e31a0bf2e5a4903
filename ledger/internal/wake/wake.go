// Package wake passes the news that a run has changed to those who watch it.
package wake

import "sync"

// Hub holds the watchers of many runs, by a key for each. Its zero value is
// ready, and it is safe for concurrent use.
type Hub struct {
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

// Add returns a channel that gets a value after each [Hub.Wake] of key. Values
// that were not taken merge into one, so a slow watcher holds nobody up.
func (h *Hub) Add(key string) chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers == nil {
		h.watchers = map[string]map[chan struct{}]bool{}
	}
	if h.watchers[key] == nil {
		h.watchers[key] = map[chan struct{}]bool{}
	}
	c := make(chan struct{}, 1)
	h.watchers[key][c] = true
	return c
}

// Remove forgets a channel, and returns how many still watch key, and how many keys are watched.
func (h *Hub) Remove(key string, c chan struct{}) (watchers, keys int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.watchers[key], c)
	if len(h.watchers[key]) == 0 {
		delete(h.watchers, key)
	}
	return len(h.watchers[key]), len(h.watchers)
}

// Wake tells the watchers of key.
func (h *Hub) Wake(key string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.watchers[key] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// CloseAll closes and forgets every channel.
func (h *Hub) CloseAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, channels := range h.watchers {
		for c := range channels {
			close(c)
		}
	}
	h.watchers = nil
}
