package redact

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxWhole is the size of the largest file that is also looked for as a whole.
const maxWhole = 64 << 10

var (
	// trivial values say how something is configured, and open nothing.
	trivial = regexp.MustCompile(`(?i)^(true|false|null|none|enabled|disabled|default|debug|info|warn|warning|error|verbose|` +
		`test|testing|staging|production|development|local|(https?://)?(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?/?|\d{1,5})$`)
	secretName  = regexp.MustCompile(`(?i)secret|token|passw|pass$|pwd|key|auth|credential|private|salt`)
	plainWord   = regexp.MustCompile(`^[A-Za-z][a-z_.-]{0,10}$`)
	urlPassword = regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`)

	jsonPair   = regexp.MustCompile(`"([^"\\]+)"\s*:\s*"((?:[^"\\]|\\.)*)"`)
	xmlPair    = regexp.MustCompile(`<([\w.-]+)>([^<$]+)</|\bkey="([^"]+)"\s+value="([^"%]+)"`)
	assignment = regexp.MustCompile(`^(?:export\s+|-\s+)?([^\s=]+?)(?:\s*=\s*|:\s+)([^=\s].*)$`)
	netrcPair  = regexp.MustCompile(`(?:^|\s)password\s+(\S+)`)
	bareValue  = regexp.MustCompile(`^[^\s\[<]*[^\s:={]=*$`)
	emptyPair  = regexp.MustCompile(`^[A-Z0-9_]{1,40}=$`)
)

// Variable returns the secrets in a variable's value: the value, each long line
// of it, and the password of a URL. A trivial value such as "1" or "true" is no
// secret, nor is one under six bytes unless the name says so.
func Variable(name, value string) []Secret {
	return named(name, value, parts(name, value))
}

// File returns the secrets in a file: the values of NAME=value, YAML, JSON and
// netrc entries, the passwords of XML, lines that are one long word as in a key,
// and the file as a whole. A short plain word is a secret only under a name that says so.
func File(name string, data []byte) []Secret {
	text := strings.TrimSpace(string(data))
	if !utf8.Valid(data) {
		return []Secret{{Name: name, Value: string(data[:min(len(data), maxWhole)]), Class: Credential}}
	}
	var values []Secret
	for line := range strings.Lines(text) {
		values = append(values, inLine(strings.TrimSpace(line), !strings.Contains(text, "\n"))...)
	}
	if len(values) > 0 && len(text) <= maxWhole {
		values = append(values, Secret{Value: text, Class: Ordinary})
	}
	return named(name, text, values)
}

func inLine(line string, only bool) (values []Secret) {
	entry := func(key, value string) {
		if secretName.MatchString(key) || !plainWord.MatchString(value) {
			values = append(values, parts(key, value)...)
		}
	}
	// An entry that is commented out often holds a secret that still works.
	line = strings.TrimLeft(line, "#; \t")
	for _, m := range xmlPair.FindAllStringSubmatch(line, -1) {
		if key := m[1] + m[3]; credentialName.MatchString(key) {
			entry(key, html.UnescapeString(m[2]+m[4]))
		}
	}
	if pairs := jsonPair.FindAllStringSubmatch(line, -1); pairs != nil && strings.ContainsAny(line[:1], `"{[`) {
		for _, m := range pairs {
			entry(m[1], unescape(m[2]))
		}
	} else if m := assignment.FindStringSubmatch(line); m != nil {
		entry(m[1], unquote(m[2]))
	} else if m := netrcPair.FindStringSubmatch(line); m != nil {
		entry("password", m[1])
	} else if bareValue.MatchString(line) && !emptyPair.MatchString(line) && (only || len(line) >= 16) {
		values = parts("", strings.Trim(line, `"',`))
		if only && len(values) > 0 { // a file that is one value is a token
			values[0].Class = classify("token", values[0].Value)
		}
	}
	return values
}

// unquote returns an entry's value without its quotes or a comment after it.
func unquote(s string) string {
	if q := s[0]; q == '"' || q == '\'' {
		for i := 1; i < len(s); i++ {
			switch {
			case s[i] == q && q == '"':
				return unescape(s[1:i])
			case s[i] == q:
				return s[1:i]
			case s[i] == '\\' && q == '"':
				i++
			}
		}
		return s[1:]
	}
	s, _, _ = strings.Cut(s, " #")
	return s
}

var unescape = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\/`, `/`).Replace

// parts returns value and what in it is a secret on its own. They have no name yet.
func parts(key, value string) []Secret {
	sure := secretName.MatchString(key)
	value = strings.TrimSpace(value)
	if len(value) < keyLen || len(value) < 6 && !sure || trivial.MatchString(value) || filler(value) {
		return nil
	}
	all := []Secret{{Value: value, Class: classify(key, value)}}
	for _, m := range urlPassword.FindAllStringSubmatch(value, -1) {
		if password, err := url.PathUnescape(m[1]); err == nil && len(password) >= 6 {
			class := classify("password", password)
			all = append(all, Secret{Value: m[1], Class: class}, Secret{Value: password, Class: class})
		}
	}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			all = append(all, inLine(strings.TrimSpace(line), false)...)
		}
	}
	return all
}

// filler reports whether s is a rule or a key's first or last line.
func filler(s string) bool {
	return strings.Trim(s, "-=#*_ ") == "" || strings.HasPrefix(s, "-----") && !strings.Contains(s, "\n")
}

// named completes the secrets that were found in text.
func named(name, text string, secrets []Secret) []Secret {
	publicParts := strings.Join(public.FindAllString(text, -1), "\x00")
	for i := range secrets {
		secrets[i].Name = name
		if len(secrets[i].Value) >= minInAddress && strings.Contains(publicParts, secrets[i].Value) {
			secrets[i].Class = Ordinary
		}
	}
	return secrets
}
