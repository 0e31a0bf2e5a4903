package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEnv(t *testing.T) {
	goenv := filepath.Join(t.TempDir(), "env")
	require.NoError(t, os.WriteFile(goenv, []byte("GOFLAGS=-mod=mod\nGOTOOLCHAIN=auto\nGOPROXY=https://me:p@ss@a.example,https://token@b.example/x\n"), 0o600))
	s, err := New(t.Context(), Config{Level: None, Env: []string{
		"PATH=" + os.Getenv("PATH"), "GOENV=" + goenv, "GOTOOLCHAIN=local", "LANG=C", "GITHUB_TOKEN=x", "GOOGLE_API_KEY=x", "SSH_AUTH_SOCK=/x",
		"CARGO_REGISTRIES_A_TOKEN=x", "COREPACK_INTEGRITY_KEYS=", "COREPACK_NPM_TOKEN=x", "BASH_ENV=/x", "https_proxy=me:pass@proxy.example:3128", "PIP_INDEX_URL=https://pypi.example/simple",
	}})
	require.NoError(t, err)
	want := Environ{"PATH": os.Getenv("PATH"), "SHELL": s.bash, "TERM": "xterm", "LANG": "C", "GOFLAGS": "-mod=mod", "GOTOOLCHAIN": "local"}
	assert.Equal(t, want, s.Env(false))
	want.Set("COREPACK_INTEGRITY_KEYS=", "GOPROXY=https://a.example,https://b.example/x", "https_proxy=proxy.example:3128", "PIP_INDEX_URL=https://pypi.example/simple")
	assert.Equal(t, want, s.Env(true))
}

func TestPrivateSystemFilesAreHidden(t *testing.T) {
	etc, v := t.TempDir(), view{readable: map[string]bool{}}
	require.NoError(t, os.Mkdir(etc+"/ssh", 0o755))
	require.NoError(t, os.Chmod(etc+"/ssh", 0o755))
	for name, mode := range map[string]os.FileMode{"/passwd": 0o644, "/shadow": 0o640, "/ssh/key": 0o600} {
		require.NoError(t, os.WriteFile(etc+name, []byte("x"), mode))
		require.NoError(t, os.Chmod(etc+name, mode))
	}
	v.hidePrivate(etc, 2)
	assert.Equal(t, map[string]bool{etc + "/shadow": false, etc + "/ssh/key": false}, v.readable)
}

func TestSeatbeltProfile(t *testing.T) {
	v := &view{readable: map[string]bool{"/usr": true, "/usr/state": false, "/Users/me": false}}
	odd := `/usr/state/a") (allow default`
	args := seatbeltArgs(v, Command{Mounts: []Mount{{Path: odd, Write: true}}})
	assert.Equal(t, []string{"-D", "P0=/usr", "-D", "P1=/usr/state", "-D", "P2=" + odd, "-D", "P3=" + odd, "-p"}, args[:9])
	assert.Equal(t, `(allow file-read* file-map-executable (subpath (param "P0")))
(deny file-read* (subpath (param "P1")))
(allow file-read* file-map-executable (subpath (param "P2")))
(allow file-write* network-bind network-inbound network-outbound (subpath (param "P3")))
`, strings.TrimPrefix(args[9], seatbeltBase))
}
