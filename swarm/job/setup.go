package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/text"
)

// manifests are the default inputs of Setup.
var manifests = []string{
	"**/{go.mod,go.sum,go.work,go.work.sum}",
	"**/{package.json,package-lock.json,npm-shrinkwrap.json,yarn.lock,pnpm-lock.yaml,pnpm-workspace.yaml,bun.lock,bun.lockb,.npmrc,.yarnrc.yml,deno.json,deno.lock,bunfig.toml,binding.gyp}",
	"**/{pyproject.toml,setup.py,setup.cfg,Pipfile,Pipfile.lock,poetry.lock,pdm.lock,uv.lock,uv.toml,environment.yml}",
	"**/*requirements*.txt", "**/requirements/*.txt", "**/constraints*.txt",
	"**/{Cargo.toml,Cargo.lock,rust-toolchain,rust-toolchain.toml}",
	"**/{Gemfile,Gemfile.lock,composer.json,composer.lock,mix.exs,mix.lock,Package.swift,Package.resolved}",
	"**/{pom.xml,build.gradle,build.gradle.kts,settings.gradle,settings.gradle.kts,libs.versions.toml,packages.lock.json}", "**/*.csproj",
	"**/{.tool-versions,mise.toml,.nvmrc,.node-version,.python-version}",
}

// stamp returns text that changes when Setup must run again. That includes the
// caches that it filled being dropped.
func (r *run) stamp(ctx context.Context, cacheGeneration string) (string, error) {
	s := r.job.Setup
	if len(s.Commands) == 0 {
		return "", nil
	}
	if len(s.Inputs) == 0 {
		s.Inputs = manifests
	}
	inputs, err := r.cfg.Workspace.Fingerprint(ctx, r.job.Commit, s.Inputs)
	// What is left of Setup's files depends on which of its secrets the work may see.
	var handed []string
	for _, secret := range r.handedToBoth {
		handed = append(handed, secret.Name)
	}
	slices.Sort(handed)
	return fmt.Sprintf("3 %q %q %q %q %q %s %s %s", s.Commands, s.Access.Env, s.Access.Files, handed, r.job.Constants, inputs, cacheGeneration, r.Level()), err
}

// occasion is the same for the jobs that may share one run of Setup on a commit.
// Setup has the network, so what it made for an earlier run or process may be out of date.
func (r *run) occasion() string {
	return fmt.Sprintf("%s %q %q", r.instance, r.job.Run, r.job.setupEnv())
}

// use is [workspace.AcquireOptions.Use]. Agents all count as one use. With a
// Setup, the first wait to learn that they are slow would be too long.
func (j Job) use() string {
	if j.Agent != nil && len(j.Setup.Commands) > 0 {
		return ""
	}
	return string(j.Kind) + " " + j.Command
}

// setupEnv is Env without the variables that tell apart the jobs that share a run of Setup.
func (j Job) setupEnv() []string {
	return slices.DeleteFunc(slices.Clone(j.Env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "MUSTER_UNIT" || name == "MUSTER_ATTEMPT" || name == "MUSTER_ITEM"
	})
}

// setUp runs Setup under limited, and seals what it made.
func (r *run) setUp(ctx, limited context.Context, access accessValues) (res Result, err error) {
	access.setup = true
	var since time.Time
	if access.isSecret() {
		since, err = r.checkout.Tick()
		if err != nil {
			return Result{}, err
		}
	}
	res, err = r.withAccess(access, func() (Result, error) { return r.setupCommands(limited, access) })
	if err != nil || res.Failure != "" {
		return res, err
	}
	if access.isSecret() {
		if err := r.scrubSetup(ctx, access, since); err != nil {
			return Result{}, err
		}
	}
	if r.setupIsPrivate {
		r.checkout.KeepPrivate()
	} else if err := r.saveDownloads(ctx); err != nil {
		return Result{}, err
	}
	if err := errors.Join(emptyFolder(r.tmp()), r.removeCounters()); err != nil {
		return Result{}, err
	}
	return Result{}, r.checkout.SetupDone(ctx, access.inCheckout())
}

func (r *run) setupCommands(ctx context.Context, access accessValues) (Result, error) {
	for _, command := range r.job.Setup.Commands {
		r.progress("setup: " + command)
		fmt.Fprintf(r.log, "setup: %s\n", r.redact(command))
		res, err := r.setupCommand(ctx, command, access)
		if res.Failure != "" {
			res.Failure = fmt.Sprintf("setup `%s` failed: %s", text.Clip(r.redact(command), 200), res.Failure)
			res.SetupFailed = true
		}
		if err != nil || res.Failure != "" {
			return res, err
		}
	}
	return Result{}, nil
}
