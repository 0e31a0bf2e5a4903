package gobuild

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// NewModule returns the go.mod and go.sum of a new module for a plan that calls
// goplan.Main. They name only the modules that such a plan links. If the SDK is
// to be downloaded, go.mod requires only that, and go.sum is empty.
func (b Builder) NewModule(ctx context.Context, name string) (goMod, goSum []byte, err error) {
	mod := new(modfile.File)
	if err := mod.AddModuleStmt(name); err != nil {
		return nil, nil, err
	}
	sums, err := b.SDK.addTo(mod)
	if err != nil {
		return nil, nil, err
	}
	linked := []string{SDKPath}
	if b.SDK.Dir != "" {
		b.Env = append(slices.Clone(b.Env), "GOWORK=off")
		out, err := b.goTool(ctx, b.SDK.Dir, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", clientPath)
		if err != nil {
			return nil, nil, fmt.Errorf("listing the modules that a plan needs: %w", err)
		}
		linked = strings.Fields(out)
	}
	for line := range bytes.Lines(sums) {
		if path, _, _ := bytes.Cut(line, []byte(" ")); slices.Contains(linked, string(path)) {
			goSum = append(goSum, line...)
		}
	}
	needed := slices.DeleteFunc(slices.Clone(mod.Require), func(r *modfile.Require) bool { return !slices.Contains(linked, r.Mod.Path) })
	mod.SetRequireSeparateIndirect(needed)
	mod.Cleanup()
	goMod, err = mod.Format()
	return goMod, goSum, err
}
