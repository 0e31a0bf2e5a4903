package redact

import (
	"regexp"
	"unicode"
)

// Class says how sure it is that a secret's value opens something. Output is
// masked whatever the class. Files that must keep working are not.
type Class int

const (
	// Doubtful is a value that may be a credential, and may also occur by chance,
	// such as a user name or a password that is a plain word.
	Doubtful Class = iota
	// Credential is a value that occurs only where it was copied to.
	Credential
	// Ordinary is a value that opens nothing by itself: a host, a path, a module
	// prefix, a URL with no credential in it, a certificate, or the whole of a
	// file whose entries are secrets of their own.
	Ordinary
)

var (
	credentialName = regexp.MustCompile(`(?i)secret|token|passw|pass(phrase)?$|pwd|key|auth($|[^o])|authoriz|credential`)
	// aboutName ends the name of a value that only describes a credential, as in TOKEN_TYPE.
	aboutName = regexp.MustCompile(`(?i)(name|user|id|type|algorithm|host|region|mode|method)$`)
	word      = regexp.MustCompile(`^([A-Za-z][a-z]{0,10}|\d{1,9})$`)

	// location matches a URL with no password or query, a path, a package's scope, or a host with a path or port.
	location = regexp.MustCompile(`^(([a-z+]+://(git@)?[\w.-]*|git@[\w.-]+|[\w*-]+(\.[\w*-]+)+)[:/]|[a-z+]+://|[~.]{0,2}/|@)[\w.~*%/:,+-]*$`)
	hosts    = regexp.MustCompile(`^[\w*-]+(\.[\w*-]+)+(,[\w.*/-]+)*$`)
	alnumRun = regexp.MustCompile(`[A-Za-z0-9]+`)
	// public matches what other files may hold too: a certificate, a public key, and
	// the line that starts every private key of OpenSSH.
	public = regexp.MustCompile(`(?s)-----BEGIN (CERTIFICATE|[A-Z ]*PUBLIC KEY[A-Z ]*)-----.*?-----END |b3BlbnNzaC1rZXktdjE\S*`)
)

// The shortest values that count as random or as a credential, and the shortest
// random part that makes one of an address. An address often holds a shorter id.
const (
	minCredential = 8
	minInAddress  = 20
)

// classify judges a value by its form, and by the name that it has in a variable or an entry.
func classify(name, value string) Class {
	named := credentialName.MatchString(name) && !aboutName.MatchString(name)
	isAddress := location.MatchString(value) || !named && hosts.MatchString(value)
	switch {
	case isAddress && !named && !looksRandom(value, minInAddress), isAddress && !looksRandom(value, minCredential):
		return Ordinary
	case len(value) < minCredential || word.MatchString(value):
		return Doubtful
	case named || looksRandom(value, minCredential) || urlPassword.MatchString(value):
		return Credential
	}
	return Doubtful
}

// looksRandom reports whether value has a run of at least length letters and
// digits that keeps changing between digits, capitals and small letters.
func looksRandom(value string, length int) bool {
	for _, run := range alnumRun.FindAllString(value, -1) {
		changes := 0
		for i := 1; i < len(run); i++ {
			before := rune(run[i-1])
			here := rune(run[i])
			if unicode.IsDigit(before) != unicode.IsDigit(here) || unicode.IsLower(before) && unicode.IsUpper(here) {
				changes++
			}
		}
		if len(run) >= length && changes >= 3 {
			return true
		}
	}
	return false
}
