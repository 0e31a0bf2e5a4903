package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// minEncoded is the shortest piece of base64 or hex to look for. A shorter one
// would turn up by chance in checksums.
const minEncoded = 8

// forms returns the ways in which a program is likely to print value.
func forms(value string) []string {
	if len(value) < keyLen {
		return nil
	}
	inJSON, _ := json.Marshal(value) // a string always encodes
	quoted := strconv.Quote(value)
	query := url.QueryEscape(value)
	all := []string{
		value, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value), url.User(value).String(),
		quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		strings.ReplaceAll(value, "'", `'\''`), // as in a shell's trace
	}
	inHex := hex.EncodeToString([]byte(value))
	inBase64 := base64.StdEncoding.EncodeToString([]byte(value))
	encoded := []string{inHex, strings.ToUpper(inHex), inBase64}
	// Inside a longer text, such as user:password, the value may start at any of
	// three offsets in a group. Only the digits that it alone decides are known.
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		first := (offset*8 + 5) / 6
		end := len(padded) * 8 / 6
		std := base64.StdEncoding.EncodeToString(padded)[first:end]
		encoded = append(encoded, std, base64.URLEncoding.EncodeToString(padded)[first:end])
		if offset == 0 {
			encoded = append(encoded, wrap(std, 64), wrap(std, 76))
		}
	}
	return append(all, slices.DeleteFunc(encoded, func(s string) bool { return len(s) < minEncoded })...)
}

// wrap breaks s into lines, as the base64 and openssl programs do.
func wrap(s string, width int) string {
	var b strings.Builder
	for ; len(s) > width; s = s[width:] {
		b.WriteString(s[:width] + "\n")
	}
	return b.String() + s
}
