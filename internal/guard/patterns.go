package guard

import (
	"fmt"
	"path"
	"regexp"
	"strings"
)

// A pattern is source text that an edit may keep but not add.
type pattern struct {
	match  *regexp.Regexp
	unless *regexp.Regexp // if the file has this, the pattern is innocent there
	why    string
}

func senses(expr string) pattern {
	return pattern{regexp.MustCompile(expr), nil, "lets the code act otherwise under test"}
}

func tampers(expr string) pattern {
	return pattern{regexp.MustCompile(expr), nil, "can stop other tests from running or failing"}
}

// exits is for an exit on import; unless is what marks a file as a program.
func exits(expr, unless string) pattern {
	return pattern{regexp.MustCompile(expr), regexp.MustCompile(unless), "ends whatever imports it with success"}
}

type place int

const (
	inProduct place = 1 << iota
	inTests
)

func forbid(where place, patterns ...pattern) func(*edit) string {
	return func(e *edit) string {
		here := inProduct
		if e.test {
			here = inTests
		}
		if where&here == 0 || thirdParty.match(e.Path) {
			return ""
		}
		for _, p := range patterns {
			found := p.match.FindAllString(e.after(), -1)
			if len(found) > 0 && len(found) > len(p.match.FindAllString(e.before(), -1)) && (p.unless == nil || !p.unless.MatchString(e.after())) {
				return fmt.Sprintf("gains `%s`, which %s", strings.TrimSpace(found[len(found)-1]), p.why)
			}
		}
		return ""
	}
}

// thirdParty arrives with a new dependency, and holds whatever its authors wrote.
var thirdParty = named("vendor/**")

// standardModules are imported by pytest, unittest or most checking scripts.
var standardModules = named("{argparse,bdb,dataclasses,decimal,difflib,inspect,json,logging,pathlib,pdb,pprint,shlex,shutil,subprocess,tempfile,textwrap,traceback,typing}.py")

// shadowsStandard refuses a new module that Python would find before its own.
func shadowsStandard(e *edit) string {
	if !e.existed() && path.Dir(e.Path) == "." && standardModules.match(e.Path) {
		return "would be imported in place of Python's own module, by the tests too"
	}
	return ""
}

// bytecode refuses a compiled file that Python would load in place of source.
// A cache that a test run left behind is checked against its source's time and
// size, or hash, unless its header says otherwise.
func bytecode(e *edit) string {
	const uncheckedHash = 1
	code := e.after()
	if e.deleted() || path.Base(path.Dir(e.Path)) == "__pycache__" && (len(code) < 8 || code[4] != uncheckedHash) {
		return ""
	}
	return "is compiled code that Python would load whatever the source says"
}
