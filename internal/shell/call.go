package shell

import (
	"path"
	"strings"
)

const (
	// Unknown stands for the part of a word that only a run could tell.
	Unknown = "\x00"
	// Root stands for the absolute path of the folder where the command starts.
	Root = "/\x01"
)

// Call is one program that a command starts.
type Call struct {
	// Args is the program and its arguments, unquoted, with globs as written.
	// It is never empty. A script that a shell sources, or reads from a file
	// on its standard input, appears as `sh FILE`.
	Args []string
	// Dir is the working folder: a clean slash path from the starting one.
	Dir string
	// Env is the NAME=value words written before the program.
	Env []string
	// Observed says that the command does more with the program than take its
	// exit status: it captures or filters the output, or runs it in the background.
	Observed bool
}

// Program returns the program's name without its folder.
func (c Call) Program() string { return path.Base(c.Args[0]) }

// Path returns the file that word names, as a clean slash path from the
// starting folder. It reports false for one that is outside it or unknown.
func (c Call) Path(word string) (string, bool) {
	dir := c.Dir
	if rest, ok := strings.CutPrefix(word, Root); ok {
		dir = "."
		word = "." + rest
	}
	p := path.Join(dir, word)
	if word == "" || path.IsAbs(word) || word[0] == '~' || strings.Contains(p, Unknown) || p == ".." || strings.HasPrefix(p, "../") {
		return "", false
	}
	return p, true
}

// String returns the call for a message.
func (c Call) String() string {
	return strings.NewReplacer(Unknown, "…", Root, "$PWD").Replace(strings.Join(c.Args, " "))
}

// Option returns the value of the last of the named options in args, written
// as `-o value` or `--option=value`.
func Option(args []string, names ...string) (value string, ok bool) {
	for i, arg := range args {
		for _, name := range names {
			if arg == name && i+1 < len(args) {
				value = args[i+1]
				ok = true
			} else if v, found := strings.CutPrefix(arg, name+"="); found {
				value = v
				ok = true
			}
		}
	}
	return value, ok
}

// Operands returns the arguments that are neither options nor the values of
// the options that valued names, separated by spaces.
func Operands(args []string, valued string) []string {
	var out []string
	for {
		args = skipOptions(args, valued)
		if len(args) == 0 {
			return out
		}
		out = append(out, args[0])
		args = args[1:]
	}
}

// skipOptions returns args from the first operand on.
func skipOptions(args []string, valued string) []string {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		option := args[0]
		args = args[1:]
		if option == "--" {
			break
		}
		if len(args) > 0 && listed(valued, option) {
			args = args[1:]
		}
	}
	return args
}

func listed(list, word string) bool {
	for w := range strings.FieldsSeq(list) {
		if w == word {
			return true
		}
	}
	return false
}

// IsShell reports whether program is a shell whose scripts this package reads.
func IsShell(program string) bool { return listed("sh bash dash zsh ksh ash", program) }
