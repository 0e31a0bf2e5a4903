package planfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 64 << 20

// ReadText returns a file as UTF-8 with LF line ends and no byte-order mark.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	var data bytes.Buffer
	if info.Size() <= MaxBytes {
		// A pipe has no size, so the read is bounded too.
		data.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(f, MaxBytes+1)); err != nil {
			return "", err
		}
	}
	if info.Size() > MaxBytes || data.Len() > MaxBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxBytes>>20)
	}
	return decodeText(path, data.Bytes())
}

func decodeText(name string, data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if strings.IndexByte(line, 0) >= 0 {
			return "", fmt.Errorf("%s:%d: there is a NUL byte here: remove it, or save the file as UTF-8", name, number)
		}
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", name, number)
		}
	}
	return text, nil
}
