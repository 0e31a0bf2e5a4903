package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// compilerPause is the longest that a build is taken to go without storing a package.
const compilerPause = 5 * time.Second

// firstBuild is the first run of the go command on a new build cache. Go shares
// only what it has finished compiling, so runs that started together would each
// compile all of the dependencies.
type firstBuild struct {
	// objects is the folder in which Go stores what it compiled.
	objects string
	begun   atomic.Bool
	// over is closed by end, once nothing is gained by waiting.
	over chan struct{}
	end  func()
}

// expectFirstBuild is called when the job has made a new Go build cache.
func (j Job) expectFirstBuild() {
	over := make(chan struct{})
	j.Host.mu.Lock()
	defer j.Host.mu.Unlock()
	j.Host.firstBuilds[j.Cache.Path] = &firstBuild{
		objects: filepath.Join(j.Cache.Path, layout, goObjects),
		over:    over,
		end:     sync.OnceFunc(func() { close(over) }),
	}
}

// AwaitFirstBuild holds back a job that runs the go command while another is the
// first to fill a new build cache. It returns when that one has ended, or has
// stopped compiling, since its tests may take long. The caller calls done when its
// own command has ended.
func (j Job) AwaitFirstBuild(ctx context.Context) (done func()) {
	j.Host.mu.Lock()
	first := j.Host.firstBuilds[j.Cache.Path]
	j.Host.mu.Unlock()
	if first == nil || !runsGo.MatchString(j.Command) {
		return func() {}
	}
	if first.begun.CompareAndSwap(false, true) {
		return first.end
	}
	first.wait(ctx)
	return func() {}
}

func (b *firstBuild) wait(ctx context.Context) {
	for {
		before := b.lastStored()
		select {
		case <-b.over:
			return
		case <-ctx.Done():
			return
		case <-time.After(compilerPause):
		}
		if b.lastStored().Equal(before) {
			b.end()
			return
		}
	}
}

// lastStored returns when a file was last added to one of the cache's folders.
func (b *firstBuild) lastStored() (last time.Time) {
	folders, _ := os.ReadDir(b.objects) // a cache that is gone has stopped growing
	for _, folder := range folders {
		info, err := folder.Info()
		if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}
