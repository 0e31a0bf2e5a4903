package main

import (
	"context"
	"fmt"
	"os"

	"github.com/muster/muster/internal/objects"
	"github.com/muster/muster/mission/ids"
	"github.com/muster/muster/workspace"
)

var pushRow = row{"push", func(ctx context.Context, b *bench) (contest, error) {
	c := contest{unit: seconds}
	for _, earlier := range []int{b.size(4, 5000), b.size(2, 10)} {
		share, err := b.sharer(ctx)
		if err != nil {
			return contest{}, err
		}
		for range earlier {
			if err := share(); err != nil {
				return contest{}, err
			}
		}
		pushes := b.size(1, 20)
		trial := func(context.Context, string) (float64, error) {
			took, err := timed(func() (err error) {
				for i := 0; i < pushes && err == nil; i++ {
					err = share()
				}
				return err
			})
			return took / float64(pushes), err
		}
		c.entrants = append(c.entrants, entrant{fmt.Sprint("after ", earlier), fmt.Sprintf("the mean of %d, to a local repository", pushes), trial})
	}
	c.title = fmt.Sprintf("a fleet's push of one commit, %s such pushes", c.entrants[0].name)
	c.targets = []target{{against: []string{c.entrants[1].name}, speedup: 1 / 1.5}}
	return c, nil
}}

// sharer returns a function that makes a commit and shares it, as a worker does its snapshot.
func (b *bench) sharer(ctx context.Context) (share func() error, err error) {
	p, err := b.project(ctx, scaleFiles)
	if err != nil {
		return nil, err
	}
	w, err := workspace.Open(ctx, workspace.Config{Repo: p.path("repo"), Dir: p.path("state"), Env: os.Environ()})
	if err != nil {
		return nil, err
	}
	b.cleanups = append(b.cleanups, w.Close)
	base, err := w.Fetch(ctx, "")
	if err != nil {
		return nil, err
	}
	tree, err := w.Tree(ctx, base.Commit)
	made := 0
	return func() error {
		made++
		commit, err := objects.Of(w).Commit(ctx, ids.Tree(tree), ids.Commit(base.Commit), fmt.Sprint(made))
		if err != nil {
			return err
		}
		return w.Share(ctx, "run", string(commit))
	}, err
}
