package job

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/sandbox"
	"github.com/muster/muster/internal/toolchain"
)

// findToolchains looks at the user's machine, once for a runner.
func findToolchains(box *sandbox.Sandbox, cfg Config) *toolchain.Host {
	trees := []string{cfg.Workspace.URL()}
	if dir, err := filepath.Abs(cfg.FilesDir); err == nil && cfg.FilesDir != "" {
		trees = append(trees, dir)
	}
	return toolchain.Find(box, cfg.Owner == "", trees...)
}

func (r *run) toolchains() toolchain.Job {
	folder := func(path, at string) toolchain.Folder {
		return toolchain.Folder{Path: path, Inside: r.box.Inside(sandbox.Mount{Path: path, At: at})}
	}
	return toolchain.Job{
		Host:      r.tools,
		Checkout:  folder(r.dir, r.checkoutMount(accessValues{}).At),
		Home:      folder(r.home(), "/muster/home"),
		Cache:     folder(r.cache.data(), "/muster/cache"),
		Temp:      r.temp.path,
		Slot:      digest(r.dir),
		Life:      r.checkout.Life,
		Setup:     strings.Join(r.job.Setup.Commands, "\n"),
		Network:   r.job.Access.Network || r.job.Agent != nil,
		Command:   r.job.Command,
		Constants: r.job.Constants,
		Clean:     r.isClean || r.job.Kind == KindWork,
	}
}

// furnishHome puts in a new, empty home folder what toolchains look for there.
func (r *run) furnishHome() error {
	return r.toolchains().FurnishHome(map[string][]byte{".gitconfig": r.cfg.Workspace.UserConfig()})
}

// openCaches readies the shared caches, once for each job and before its first command.
func (r *run) openCaches(ctx context.Context) error {
	if err := r.toolchains().OpenCaches(ctx); err != nil {
		return fmt.Errorf("opening the build cache: %w", err)
	}
	return nil
}

// saveDownloads is called after a Setup that succeeded, once its secrets are
// removed and before the checkout is sealed.
func (r *run) saveDownloads(_ context.Context) error {
	if err := r.toolchains().SaveDownloads(); err != nil {
		return fmt.Errorf("saving what Setup downloaded: %w", err)
	}
	return nil
}

// toolchainEnv completes the environment of a command.
func (r *run) toolchainEnv(env sandbox.Environ, access accessValues) {
	secrets := len(access.env)+len(access.files)+len(access.homeFiles) > 0
	r.toolchains().Env(env, toolchain.Command{Setup: access.setup, Network: access.network, Secrets: secrets})
}
