package gobuild

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/mod/modfile"
)

// SDKPath is the SDK's module path.
const SDKPath = "github.com/muster/muster"

// SDK says where a plan that does not require the SDK gets it.
type SDK struct {
	// Dir holds its source. If it is empty, Version is downloaded.
	Dir     string
	Version string
}

// OwnSDK returns the SDK that this program was built from: the folder, if that
// is still there, and the version, if it has one that can be fetched.
func OwnSDK() SDK {
	var sdk SDK
	if _, file, _, ok := runtime.Caller(0); ok && filepath.IsAbs(file) {
		dir := filepath.Join(filepath.Dir(file), "..", "..")
		if data, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && modfile.ModulePath(data) == SDKPath {
			sdk.Dir = dir
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == SDKPath && m.Replace == nil && strings.HasPrefix(m.Version, "v") && !strings.HasSuffix(m.Version, "+dirty") {
				sdk.Version = m.Version
			}
		}
	}
	return sdk
}

// addTo makes a module require the SDK, and returns the lines for its go.sum.
// From a folder it takes over the SDK's own requirements too, so that the
// module builds with what the SDK was built with, and downloads nothing more.
func (sdk SDK) addTo(mod *modfile.File) (sums []byte, err error) {
	switch {
	case sdk.Dir == "" && sdk.Version == "":
		return nil, errors.New("the SDK's source is not where this program was built from: set MUSTER_SDK to a checkout of " + SDKPath)
	case sdk.Dir == "":
		return nil, mod.AddRequire(SDKPath, sdk.Version)
	}
	own, err := readMod(sdk.Dir)
	if err != nil {
		return nil, err
	}
	required := map[string]bool{}
	for _, r := range mod.Require {
		required[r.Mod.Path] = true
	}
	if !required[SDKPath] {
		mod.AddNewRequire(SDKPath, "v0.0.0", false)
	}
	for _, r := range own.Require {
		if !required[r.Mod.Path] {
			mod.AddNewRequire(r.Mod.Path, r.Mod.Version, true)
		}
	}
	if mod.Go == nil && own.Go != nil {
		if err := mod.AddGoStmt(own.Go.Version); err != nil {
			return nil, err
		}
	}
	if err := mod.AddReplace(SDKPath, "", sdk.Dir, ""); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(sdk.Dir, "go.sum"))
}

func readMod(dir string) (*modfile.File, error) {
	path := filepath.Join(dir, "go.mod")
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(path, data, nil)
}
