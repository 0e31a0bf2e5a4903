package mission

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/muster/muster/cache"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/mission/ids"
)

// activity returns [Config.Activity], which is not called again once it has
// panicked. Agents call it from goroutines that nothing else guards.
func (s *session) activity() func(unit ids.Unit, action string) {
	if s.cfg.Activity == nil {
		return nil
	}
	var broken atomic.Bool
	return func(unit ids.Unit, action string) {
		var err error
		defer func() {
			if err != nil && !broken.Swap(true) {
				s.warn(err)
			}
		}()
		defer fault.Recover(&err, "Activity")
		if !broken.Load() {
			s.cfg.Activity(string(unit.Mission()), unit.Name(), action)
		}
	}
}

// guardedCache turns a store's panic into an error, since no run needs its
// cache. A read that fails is only a miss, so its first panic is told to warn.
type guardedCache struct {
	store  cache.Store
	warn   func(error)
	warned atomic.Bool
}

func (c *guardedCache) Get(ctx context.Context, key string) (value []byte, ok bool, err error) {
	defer func() {
		if errors.Is(err, fault.ErrPanic) && !c.warned.Swap(true) {
			c.warn(err)
		}
	}()
	defer fault.Recover(&err, "the cache")
	return c.store.Get(ctx, key)
}

func (c *guardedCache) Put(ctx context.Context, key string, value []byte) (err error) {
	defer fault.Recover(&err, "the cache")
	return c.store.Put(ctx, key, value)
}
