package redact_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/redact"
)

const token = `t0k/en+ "of"&?>>>mine~~~`

func with(secrets ...redact.Secret) *redact.Redactor {
	var r redact.Redactor
	r.Add(secrets...)
	return &r
}

func TestEncodings(t *testing.T) {
	r := with(redact.Variable("TOKEN", token)...)
	inJSON, err := json.Marshal(token)
	require.NoError(t, err)
	for _, text := range []string{
		token, url.QueryEscape(token), url.PathEscape(token), url.User(token).String(), hex.EncodeToString([]byte(token)),
		base64.StdEncoding.EncodeToString([]byte(token)), strings.Trim(string(inJSON), `"`),
	} {
		assert.Equal(t, "a [redacted] b", r.String("a "+text+" b"))
	}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, user := range []string{"a:", "ab:", "abc:"} {
			assert.Regexp(t, `^.{0,6}\[redacted\].{0,5}$`, r.String(enc.EncodeToString([]byte(user+token+"\n"))))
		}
	}
	long := strings.Repeat("0123456789abcdefg", 5)
	lines := base64.StdEncoding.EncodeToString([]byte(long))
	assert.Regexp(t, `^\[redacted\].{0,3}$`, with(redact.Secret{Value: long}).String(lines[:76]+"\n"+lines[76:]))
}

func TestStreamMatchesWholeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[xy]{4,9}`), 1, 4).Draw(t, "secrets")
		chunks := rapid.SliceOf(rapid.StringMatching(`[xy ]{0,7}`)).Draw(t, "chunks")
		var r redact.Redactor
		for _, v := range values {
			r.Add(redact.Secret{Name: "S", Value: v})
		}
		text := strings.Join(chunks, "")
		var want, got strings.Builder
		covered := 0
		for i := range text {
			end := 0
			for _, v := range values {
				if strings.HasPrefix(text[i:], v) {
					end = max(end, i+len(v))
				}
			}
			if i >= covered && end > 0 {
				want.WriteString(redact.Mask)
			} else if i >= covered {
				want.WriteByte(text[i])
			}
			covered = max(covered, end)
		}
		w := r.Writer(&got)
		for _, chunk := range chunks {
			fmt.Fprint(w, chunk)
		}
		require.NoError(t, w.Flush())
		require.Equal(t, want.String(), got.String())
		require.Equal(t, want.String(), r.String(text))

		found, err := r.Find(iotest.OneByteReader(strings.NewReader(text)))
		require.NoError(t, err)
		require.Equal(t, covered > 0, len(found) > 0)
	})
}

func TestWriterHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	var out strings.Builder
	var r redact.Redactor
	w := r.Writer(&out)
	r.Add(redact.Secret{Value: "hunter22"})
	fmt.Fprint(w, "line\nhunt")
	assert.Equal(t, "line\n", out.String())
	fmt.Fprint(w, "ing\n")
	assert.Equal(t, "line\nhunting\n", out.String())
}

func TestFind(t *testing.T) {
	r := with(redact.Variable("TOKEN", token)...)
	found, err := r.Find(strings.NewReader(strings.Repeat("-", 32<<10-5) + token))
	require.NoError(t, err)
	assert.Equal(t, []redact.Secret{{Name: "TOKEN", Value: token}}, found)
	_, err = r.Find(iotest.ErrReader(io.ErrClosedPipe))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestError(t *testing.T) {
	err := with(redact.Variable("TOKEN", token)...).Error(fault.Errorf(fault.Policy, "sent %s: %w", token, io.EOF))
	assert.EqualError(t, err, "sent [redacted]: EOF")
	assert.ErrorIs(t, err, io.EOF)
	assert.Equal(t, fault.Policy, fault.OriginOf(err))
	assert.NoError(t, errors.Unwrap(err), "the cause still has the secret")
}

func TestVariable(t *testing.T) {
	for _, value := range []string{"", "1", "true", "FALSE", "8080", "production", "localhost:5432", "abc", "short"} {
		assert.Empty(t, redact.Variable("SETTING", value), value)
	}
	assert.NotEmpty(t, redact.Variable("PASSWORD", "short"))
	r := with(redact.Variable("DATABASE_URL", "postgres://app:p%40ssw0rd@db/app")...)
	assert.Equal(t, "app: [redacted]", r.String("app: p@ssw0rd"))
}

func TestFile(t *testing.T) {
	for name, c := range map[string]struct {
		text          string
		secret, plain []string
	}{
		".env": {
			"# the settings\nDEBUG=true\nPORT=3000\nDB_USER=postgres\nEMPTY_SETTING_WITH_LONG_NAME=\nexport API_KEY=sk-1234 # live\r\n" +
				"PASSWORD='swordfish'\nQUOTED=\"two \\\"w0rds\"\n#OLD_TOKEN=still-w0rks\nSIGNING=YWJjZGVmZ2hpamts==\n",
			[]string{"sk-1234", "swordfish", `two "w0rds`, "still-w0rks", "YWJjZGVmZ2hpamts=="},
			[]string{"true", "3000", "postgres", "the settings", "live", "API_KEY", "EMPTY_SETTING_WITH_LONG_NAME="},
		},
		"key.json": {
			`{"type": "user", "private_key": "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n-----END KEY-----\n"}`,
			[]string{"MIIEvQIBADANBgkqhkiG9w0B"}, []string{"user", "-----BEGIN KEY-----", "private_key"},
		},
		"c.yaml":  {"database_connection:\n  password: letmein\n  driver: sqlite\n", []string{"letmein"}, []string{"sqlite", "database_connection:"}},
		".npmrc":  {"//registry.example/:_authToken=npm_abc123\n", []string{"npm_abc123"}, nil},
		".netrc":  {"machine git.example login me password letmein\n", []string{"letmein"}, []string{"machine"}},
		"token":   {"s3cr3t-x\n", []string{"s3cr3t-x"}, nil},
		"key.pem": {"-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nMIIEvQIBADANBgkqhkiG9w==\n-----END KEY-----\n", []string{"MIIEvQIBADANBgkqhkiG9w0B", "MIIEvQIBADANBgkqhkiG9w=="}, nil},
		"key.der": {"\xff\x00\x01\x02\x03\x04", []string{"\xff\x00\x01\x02\x03\x04"}, nil},
		"flags":   {"DEBUG=1\n", nil, []string{"DEBUG=1"}},
	} {
		r := with(redact.File(name, []byte(c.text))...)
		for _, s := range c.secret {
			assert.Equal(t, redact.Mask, r.String(s), "%s: %q", name, s)
		}
		for _, s := range c.plain {
			assert.Equal(t, s, r.String(s), name)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add("A=\"b\\\nc: 'd\n{\"e\":\"f\\n\"}")
	f.Fuzz(func(t *testing.T, text string) {
		secrets := redact.File("f", []byte(text))
		r := with(secrets...)
		for _, s := range secrets {
			if len(s.Value) >= 4 {
				require.Equal(t, redact.Mask, r.String(s.Value))
			}
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	var r redact.Redactor
	for i := range 100 {
		r.Add(redact.Secret{Value: fmt.Sprintf("%d-secret-value", i*7919)})
	}
	text := []byte(strings.Repeat("ok  \texample.com/project/package\t0.012s\n", 800))
	w := r.Writer(io.Discard)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		_, _ = w.Write(text)
	}
}

func TestClass(t *testing.T) {
	for want, pairs := range map[redact.Class][]string{
		redact.Credential: {
			"NPM_TOKEN=npm-s3cret", "TOKEN=old-token", "PASSWORD=my.pass.word", "CI_JOB=glcbt-x7Ky2mQ9zzAb", "AWS_SECRET_ACCESS_KEY=/K7MDENG2bP/xRfiCY/EXAMPLEKEY",
			"INDEX=https://me:hunter@pypi.example/simple", "HOOK=https://hooks.example/T1/x7Ky2mQ9zzAbx7Ky2mQ9zzAb",
		},
		redact.Doubtful: {"PASSWORD=postgres", "PIN_KEY=123456", "ORG=acme-corp", "TOKEN_USER=x-access-token", "PYTHON=python311", "GIT_AUTHOR=Some One"},
		redact.Ordinary: {
			"GOPRIVATE=github.com/acme", "GOPRIVATE=*.corp.example,rsc.io/private", "REGISTRY=https://npm.example", "TOKEN_URL=https://id.example/oauth2/token",
			"SERVER=db.example:5432", "SCOPE=@acme-corp", "KEY_FILE=/etc/ssl/key.pem", "REMOTE=git@github.com:acme/app.git", "NODE=20.11.0",
			"FEED=https://pkgs.example/acme/8f3a2c91-d7e4-4b1a-9c3d-5e6f7a8b9c0d/npm/",
		},
	} {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			assert.Equal(t, want, redact.Variable(name, value)[0].Class, pair)
		}
	}

	const key, certificate = "MIIEvQIBADANBgkqhkiG9w0B", "MIIDdzCCAl9gAwIBAgIEAgAAuTAN"
	for text, want := range map[string][]string{
		"-----BEGIN CERTIFICATE-----\n" + certificate + "\n-----END CERTIFICATE-----\n-----BEGIN KEY-----\n" + key + "\n-----END KEY-----\n": {key},
		"registry=https://npm.example/\n//npm.example/:_authToken=npm-s3cret\n":                                                              {"npm-s3cret"},
		"<server>\n<id>acme-releases</id><password>a&amp;b-s3cret</password>\n":                                                              {"a&b-s3cret"},
		"<config>\n<add key=\"ClearTextPassword\" value=\"nuget-s3cret\" />\n":                                                               {"nuget-s3cret"},
		"only-a-token\n": {"only-a-token"},
	} {
		var got []string
		for _, s := range redact.File("f", []byte(text)) {
			if s.Class == redact.Credential {
				got = append(got, s.Value)
			}
		}
		assert.Equal(t, want, got)
	}
}
