package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/workspace"
)

func openIn(t *testing.T, dir string) *Vault {
	t.Helper()
	v, err := Open(t.Context(), filepath.Join(dir, "vault.json"), filepath.Join(dir, "master.key"))
	require.NoError(t, err)
	return v
}

// twoOwners returns a vault in which each owner's secret is "secret-of-<owner>".
func twoOwners(t *testing.T) *Vault {
	v := openIn(t, t.TempDir())
	for _, owner := range []string{"a", "b"} {
		require.NoError(t, v.PutKey(t.Context(), owner, "K", "secret-of-"+owner))
	}
	return v
}

func requireSecrets(t *testing.T, v *Vault) {
	t.Helper()
	for _, owner := range []string{"a", "b"} {
		value, err := v.first([]Item{{KindKey, owner, "K"}})
		require.NoError(t, err)
		require.JSONEq(t, `{"key":"secret-of-`+owner+`"}`, string(value))
	}
}

func load(t *testing.T, v *Vault) state {
	s, err := v.load()
	require.NoError(t, err)
	s.Items = slices.Clone(s.Items)
	return s
}

func TestFilesArePrivateAndSealed(t *testing.T) {
	v := twoOwners(t)
	require.NoError(t, v.PutProject(t.Context(), Project{ID: "p", Owner: "a", URL: "https://u:typed-token@git.example/r"}))
	project, err := v.first([]Item{{Kind: KindProject, Name: "p"}})
	require.NoError(t, err)
	assert.NotContains(t, string(project), "typed-token")
	for _, path := range []string{v.path, v.keyFile} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	s, dataKeys := load(t, v), map[key]bool{}
	for _, e := range s.Items {
		assert.NotContains(t, string(e.Value), "secret-of")
		dataKey, err := e.unwrap(s.master)
		require.NoError(t, err)
		dataKeys[dataKey] = true
	}
	assert.Len(t, dataKeys, 3)
}

func TestSecretIsBoundToItsOwner(t *testing.T) {
	for name, change := range map[string]func(a, b *envelope){
		"relabelled":   func(a, b *envelope) { a.Item, b.Item = b.Item, a.Item },
		"value moved":  func(a, b *envelope) { a.Value = b.Value },
		"byte flipped": func(a, _ *envelope) { a.Value[20] ^= 1 },
		"key cut":      func(a, _ *envelope) { a.DataKey = a.DataKey[:3] },
	} {
		v := twoOwners(t)
		s := load(t, v)
		change(&s.Items[0], &s.Items[1])
		require.NoError(t, v.save(s.master, s.Items))
		_, err := v.first([]Item{{KindKey, "a", "K"}})
		assert.ErrorContains(t, err, "damaged", name)
	}
}

func TestRotate(t *testing.T) {
	v := twoOwners(t)
	before := load(t, v)
	require.NoError(t, v.Rotate(t.Context()))
	requireSecrets(t, v)
	after := load(t, v)
	assert.NotContains(t, after.ring, before.master)
	assert.Equal(t, before.Items[0].Value, after.Items[0].Value, "only data keys are wrapped again")

	require.NoError(t, os.WriteFile(v.keyFile, before.ring.text(), 0o600))
	_, err := Open(t.Context(), v.path, v.keyFile)
	assert.ErrorContains(t, err, "not in the key file")
}

func TestRetiredKeysOpenABackup(t *testing.T) {
	v := twoOwners(t)
	backup, err := os.ReadFile(v.path)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, v.Rotate(t.Context()))
	}
	require.NoError(t, os.WriteFile(v.path, backup, 0o600))
	restored, err := Open(t.Context(), v.path, v.keyFile+".retired")
	require.NoError(t, err)
	requireSecrets(t, restored)
}

func TestRotatingAMistypedVaultKeepsTheKey(t *testing.T) {
	v := twoOwners(t)
	typo, err := Open(t.Context(), v.path+"x", v.keyFile)
	require.NoError(t, err)
	assert.ErrorContains(t, typo.Rotate(t.Context()), "check its path")
	requireSecrets(t, v)
}

func TestRotationSurvivesACrashAtEachStep(t *testing.T) {
	crashAt := func(v *Vault, step int) {
		crash := errors.New("crash")
		v.replace = func(path string, data []byte) error {
			if step--; step < 0 {
				return errors.Join(crash, os.WriteFile(path+".new", data[:len(data)/2], 0o600))
			}
			return replaceFile(path, data)
		}
		require.ErrorIs(t, v.Rotate(t.Context()), crash)
	}
	for first := range 4 {
		for second := range 4 {
			v := twoOwners(t)
			for _, step := range []int{first, second} {
				crashAt(v, step)
				v = openIn(t, filepath.Dir(v.path))
				requireSecrets(t, v)
				require.NoError(t, v.PutKey(t.Context(), "c", "K", "later"))
			}
			require.NoError(t, v.Rotate(t.Context()))
			requireSecrets(t, v)
			assert.Len(t, load(t, v).ring, 1)
		}
	}
}

func TestRewrapUsesTheOperatorsKey(t *testing.T) {
	v, next := twoOwners(t), newKey()
	require.NoError(t, os.WriteFile(v.keyFile, append(keyring{next}, load(t, v).master).text(), 0o600))
	require.NoError(t, v.Rewrap(t.Context()))
	require.NoError(t, os.WriteFile(v.keyFile, keyring{next}.text(), 0o600))
	requireSecrets(t, v)
}

func TestReadsAndPutsBesideRotations(t *testing.T) {
	v := twoOwners(t)
	var writers errgroup.Group
	for w := range 3 {
		other := openIn(t, filepath.Dir(v.path))
		writers.Go(func() (err error) {
			for i := range 5 {
				err = errors.Join(err, other.PutKey(t.Context(), "c", fmt.Sprintf("K%d_%d", w, i), "x"), other.Rotate(t.Context()))
			}
			return err
		})
	}
	for range 300 {
		requireSecrets(t, v)
	}
	require.NoError(t, writers.Wait())
	items, err := v.Items()
	require.NoError(t, err)
	assert.Len(t, items, 2+15)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	for want, damage := range map[string]func(*Vault) error{
		"reading the vault's master key": func(v *Vault) error { return os.Remove(v.keyFile) },
		"not 64 hex digits":              func(v *Vault) error { return os.WriteFile(v.keyFile, []byte("abc"), 0o600) },
		"holds no key":                   func(v *Vault) error { return os.WriteFile(v.keyFile, nil, 0o600) },
		"not a vault":                    func(v *Vault) error { return os.WriteFile(v.path, nil, 0o600) },
		"upgrade Muster":                 func(v *Vault) error { return os.WriteFile(v.path, []byte(`{"version":2,"items":1}`), 0o600) },
	} {
		v := twoOwners(t)
		require.NoError(t, damage(v))
		_, err := Open(t.Context(), v.path, v.keyFile)
		assert.ErrorContains(t, err, want)
	}
}

func TestPutRefusesBadInput(t *testing.T) {
	v, ctx := openIn(t, t.TempDir()), t.Context()
	for want, err := range map[string]error{
		"project id":    v.PutProject(ctx, Project{ID: "../p", Owner: "a", URL: "https://git.example/r"}),
		"owner must":    v.PutProject(ctx, Project{ID: "p", URL: "https://git.example/r"}),
		"of a branch":   v.PutProject(ctx, Project{ID: "p", Owner: "a", URL: "https://git.example/r", DefaultBranch: "-x"}),
		"no repository": v.PutProject(ctx, Project{ID: "p", Owner: "a"}),
		"token must":    v.PutCredential(ctx, "a", "https://git.example", workspace.Credential{Token: "hunter2\nmore"}),
		"private key":   v.PutCredential(ctx, "a", "git@git.example:r", workspace.Credential{Token: "hunter2"}),
		"local path":    v.PutCredential(ctx, "a", "/srv/r", workspace.Credential{Token: "hunter2"}),
		"key's name":    v.PutKey(ctx, "a", "sk-hunter2", "openai"),
		"key must":      v.PutKey(ctx, "a", "openai", " \n"),
		"the limit is":  v.PutKey(ctx, "a", "openai", strings.Repeat("hunter2", 10_000)),
	} {
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	items, err := v.Items()
	require.NoError(t, err)
	assert.Empty(t, items)
}

func TestVersion1Fixture(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	v := openIn(t, dir)
	for range 2 {
		for it, want := range map[Item]string{
			{Kind: KindProject, Name: "app"}:                `{"id":"app","owner":"acme","url":"https://git.example/acme/app.git","default_branch":"trunk"}`,
			{KindCredential, "acme", "https://git.example"}: `{"username":"bot","token":"fixture-token"}`,
			{KindKey, "acme", "ANTHROPIC_API_KEY"}:          `{"key":"fixture-key"}`,
		} {
			value, err := v.first([]Item{it})
			require.NoError(t, err)
			assert.Equal(t, json.RawMessage(want), json.RawMessage(value))
		}
		require.NoError(t, v.Rotate(t.Context()))
	}
}
