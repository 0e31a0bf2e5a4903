package planfile

import (
	"bufio"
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
	return readText(path, f, info.Size())
}

// ReadTextFrom is [ReadText] for a stream, such as standard input. Errors begin with name.
func ReadTextFrom(name string, r io.Reader) (string, error) { return readText(name, r, 0) }

// readText takes the size if it is known. A pipe has none, so the read is bounded too.
func readText(name string, r io.Reader, size int64) (string, error) {
	var data strings.Builder
	bounded := &io.LimitedReader{R: r, N: MaxBytes + 1}
	if size <= MaxBytes {
		data.Grow(int(size))
		if _, err := io.Copy(&data, transform.NewReader(bufio.NewReaderSize(bounded, 64<<10), unicode.BOMOverride(transform.Nop))); err != nil {
			return "", err
		}
	}
	if size > MaxBytes || bounded.N == 0 {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxBytes>>20)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(data.String(), "\r\n", "\n"), "\r", "\n")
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
