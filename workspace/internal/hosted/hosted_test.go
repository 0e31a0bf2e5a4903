package hosted_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/workspace/internal/hosted"
)

func TestLocate(t *testing.T) {
	for repo, want := range map[string]string{
		"https://me:token@Git.Example:443/acme/app.git/": "https://git.example/acme/app",
		"https://git.example/":                           "https://git.example",
		"https://git.example:8443/acme/../other":         "https://git.example:8443/other",
		"git@git.example:acme/app.git":                   "ssh://git.example/acme/app",
		"ssh://git@git.example:22/acme/app":              "ssh://git.example/acme/app",
		"git@[::1]:/srv/app":                             "ssh://[::1]/srv/app",
	} {
		if u, err := hosted.Locate(repo); assert.NoError(t, err, repo) {
			assert.Equal(t, want, u.String())
		}
	}
	for _, repo := range []string{"", "/srv/app", "./a:b", "file:///srv/a:b", "ftp://git.example/a"} {
		_, err := hosted.Locate(repo)
		assert.Error(t, err, repo)
	}
}

func TestEndpoint(t *testing.T) {
	for url, ok := range map[string]bool{
		"https://broker.example/prefix": true, "http://127.0.0.1:1": true, "http://[::1]:1": true, "http://localhost": true,
		"http://broker.example": false, "http://127.0.0.1.example": false, "http://0.0.0.0": false,
		"https://u:p@broker.example": false, "broker.example": false, "": false,
	} {
		_, err := hosted.Endpoint(url)
		assert.Equal(t, ok, err == nil, url)
	}
}
