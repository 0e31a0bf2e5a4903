package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobsWaitOnlyWhileTheFirstBuildCompiles(t *testing.T) {
	for name, c := range map[string]struct {
		// The first job stores a package each second while it compiles, and ends after lasts.
		compiles, lasts time.Duration
		second          string
		interrupt       time.Duration
		wantWait        time.Duration
	}{
		"until it ends":           {compiles: 20 * time.Second, lasts: 22 * time.Second, second: "go test ./...", wantWait: 22 * time.Second},
		"not through its tests":   {compiles: 13 * time.Second, lasts: time.Hour, second: "go vet .", wantWait: 20 * time.Second},
		"not with another tool":   {compiles: time.Minute, lasts: time.Hour, second: "cargo test"},
		"not past an interrupt":   {compiles: time.Minute, lasts: time.Hour, second: "go test", interrupt: 7 * time.Second, wantWait: 7 * time.Second},
		"nor if it never started": {lasts: time.Hour, second: "go test", wantWait: compilerPause},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				job := Job{Host: &Host{firstBuilds: map[string]*firstBuild{}}, Cache: Folder{Path: t.TempDir()}, Command: "go test ./..."}
				folder := filepath.Join(job.Cache.Path, layout, goObjects, "00")
				require.NoError(t, os.MkdirAll(folder, 0o700))
				store := func() { assert.NoError(t, os.Chtimes(folder, time.Now(), time.Now())) }
				store()
				job.expectFirstBuild()
				wait := func(ctx context.Context, command string) time.Duration {
					other := job
					other.Command = command
					began := time.Now()
					other.AwaitFirstBuild(ctx)()
					return time.Since(began)
				}

				time.AfterFunc(c.lasts, job.AwaitFirstBuild(t.Context()))
				for at := time.Second / 2; at < c.compiles; at += time.Second {
					time.AfterFunc(at, store)
				}
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if c.interrupt > 0 {
					time.AfterFunc(c.interrupt, cancel)
				}
				assert.Equal(t, c.wantWait, wait(ctx, c.second))

				time.Sleep(c.lasts)
				assert.Zero(t, wait(t.Context(), "go test"), "after the first build")
			})
		})
	}
}
