package redact_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/redact"
)

func pack(t *testing.T, data []byte, formats string) []byte {
	for format := range strings.FieldsSeq(formats) {
		var out bytes.Buffer
		files := fstest.MapFS{"a": {Data: []byte("other")}, "b": {Data: data}}
		compress := func(w io.WriteCloser) error {
			_, err := w.Write(data)
			return errors.Join(err, w.Close())
		}
		switch format {
		case "gzip":
			require.NoError(t, compress(gzip.NewWriter(&out)))
		case "zlib":
			require.NoError(t, compress(zlib.NewWriter(&out)))
		case "tar":
			w := tar.NewWriter(&out)
			require.NoError(t, errors.Join(w.AddFS(files), w.Close()))
		case "zip":
			w := zip.NewWriter(&out)
			require.NoError(t, errors.Join(w.AddFS(files), w.Close()))
		}
		data = out.Bytes()
	}
	return data
}

func TestSecretsAreFoundInArchives(t *testing.T) {
	secret := redact.Secret{Name: "TOKEN", Value: "tok_Zx81kdLq0aa"}
	var r redact.Redactor
	r.Add(secret)
	filler := strings.Repeat("some settings\n", 100)
	for _, formats := range []string{"", "gzip", "zlib", "zip", "tar gzip", "gzip tar", "tar gzip zip tar gzip"} {
		found, packed, err := r.FindUnpacking(bytes.NewReader(pack(t, []byte(filler+secret.Value), formats)))
		require.NoError(t, err)
		assert.Equal(t, []redact.Secret{secret}, found, formats)
		assert.Equal(t, formats != "", packed, formats)

		found, _, err = r.FindUnpacking(bytes.NewReader(pack(t, []byte(filler), formats)))
		require.NoError(t, err)
		assert.Empty(t, found, formats)
	}

	whole := pack(t, []byte(secret.Value+filler), "gzip")
	for _, damaged := range []string{string(whole[:len(whole)-4]), "PK\x03\x04" + secret.Value, "\x1f\x8b" + secret.Value, "x^" + secret.Value} {
		found, _, err := r.FindUnpacking(strings.NewReader(damaged))
		require.NoError(t, err)
		assert.Equal(t, []redact.Secret{secret}, found, "%q", damaged)
	}
	_, _, err := r.FindUnpacking(iotest.ErrReader(io.ErrClosedPipe))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
}
