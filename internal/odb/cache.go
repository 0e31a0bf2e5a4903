package odb

import "sync"

// Cache remembers the values used most lately, up to twice Limit in weight.
// It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	Limit int

	mu         sync.Mutex
	young, old map[K]weighed[V]
	weight     int // of young
}

type weighed[V any] struct {
	value  V
	weight int
}

// Get returns the value for key, if it is remembered.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, ok := c.young[key]
	if !ok {
		v, ok = c.old[key]
		if ok {
			c.put(key, v)
		}
	}
	return v.value, ok
}

// Put remembers a value.
func (c *Cache[K, V]) Put(key K, value V, weight int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(key, weighed[V]{value, weight})
}

func (c *Cache[K, V]) put(key K, v weighed[V]) {
	if c.young == nil || c.weight > c.Limit {
		c.old = c.young
		c.young = map[K]weighed[V]{}
		c.weight = 0
	}
	c.young[key] = v
	c.weight += v.weight
}
