package testrun

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/shell"
	"github.com/muster/muster/swarm/job/tests"
)

func skipGo(command string, failed []tests.Test) (string, bool) {
	pattern := strings.Join(eachID(failed, func(id string) string {
		return "^" + strings.ReplaceAll(regexp.QuoteMeta(id), "/", "$/^") + "$"
	}), "|")
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("go")
		if at < 0 || !slices.Contains(c.words[at:], "test") {
			return false
		}
		if old, ok := c.option("-skip", "--skip", "-test.skip"); ok {
			return c.setValue(old, old.value+"|"+pattern)
		}
		at += slices.Index(c.words[at:], "test") + 1
		if at+1 < len(c.words) && c.words[at] == "-C" {
			at += 2 // it must be the first option
		}
		c.insert(at, "-skip", pattern)
		return true
	})
	if calls > 0 && !others {
		return edited, true
	}
	return exporting(edited, "GOFLAGS", "-skip="+pattern)
}

var pytestWord = regexp.MustCompile(`^[\w.:+\-\[\]/\\]+$`)

func skipPytest(command string, failed []tests.Test) (string, bool) {
	var args, unwanted []string
	for _, t := range failed {
		if len(t.Lookalikes) == 0 {
			args = append(args, "--deselect", idOf(t))
			continue
		}
		// --deselect would take the lookalikes too. -k matches parts of names.
		place := strings.Split(t.Place[strings.LastIndex(t.Place, "/")+1:], "::")
		words := append(place, t.Name)
		if slices.ContainsFunc(slices.Concat(words, t.Lookalikes), func(word string) bool { return !pytestWord.MatchString(word) }) {
			return "", false
		}
		unwanted = append(unwanted, "not ("+strings.Join(words, " and ")+" and not "+strings.Join(t.Lookalikes, " and not ")+")")
	}
	keywords := strings.Join(unwanted, " and ")
	withKeywords := args
	if keywords != "" {
		withKeywords = append(slices.Clone(args), "-k", keywords)
	}
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("pytest", "py.test")
		if at < 0 {
			return false
		}
		if old, ok := c.option("-k"); ok && keywords != "" {
			c.add(at, args...)
			return c.setValue(old, "("+old.value+") and "+keywords)
		}
		c.add(at, withKeywords...)
		return true
	})
	if calls > 0 && !others {
		return edited, true
	}
	return exporting(edited, "PYTEST_ADDOPTS", quoted(withKeywords...))
}

// inDataURL escapes what would end a data URL, or its quotes in NODE_OPTIONS.
var inDataURL = strings.NewReplacer("%", "%25", "#", "%23", "?", "%3F", `"`, "%22", `\`, "%5C")

// otherMochaFilter matches the options that --grep cannot be combined with.
var otherMochaFilter = regexp.MustCompile(`\s(-[fi]|--fgrep|--invert)\b`)

func skipMocha(command string, failed []tests.Test) (string, bool) {
	if otherMochaFilter.MatchString(command) {
		return "", false
	}
	return skipScripts("mocha", "-g", "--grep")(command, failed)
}

// skipScripts is for the runners that select tests by a pattern for their full
// names, which is the value of an option with these spellings.
func skipScripts(program, short, long string) func(string, []tests.Test) (string, bool) {
	return func(command string, failed []tests.Test) (string, bool) {
		pattern := "^(?! ?(?:" + strings.Join(eachID(failed, regexp.QuoteMeta), "|") + ")$)"
		edited, calls, others := editCalls(command, func(c *call) bool {
			at := c.after(program, program+".js")
			if at < 0 || c.words[0] == "npm" && !slices.Contains(c.words[:at], "--") {
				return false
			}
			if old, ok := c.option(short, long); ok {
				return c.setValue(old, pattern+`[^]*?(?:`+old.value+")")
			}
			c.add(at, short, pattern)
			return true
		})
		if calls > 0 {
			return edited, !others
		}
		// None reads options from a variable, but Node can add them as it starts.
		code := "if (/[/]" + program + "([.]m?js)?$/.test(process.argv[1])) process.argv.push('" + short + "', " + strconv.Quote(pattern) + ")"
		return exporting(command, "NODE_OPTIONS", `--import="data:text/javascript,`+inDataURL.Replace(code)+`"`)
	}
}

// cargoValued are the options of cargo test, and of its binaries, that take a value.
const cargoValued = "-p --package --exclude --test --bin --example --bench -F --features --target --target-dir --profile --manifest-path -j --jobs --color --config -Z --skip --test-threads"

func skipCargo(command string, failed []tests.Test) (string, bool) {
	var skips []string
	for _, id := range eachID(failed, strings.Clone) {
		if strings.Contains(id, " ") {
			return "", false // rustdoc splits a doctest's name at its spaces
		}
		skips = append(skips, "--skip", id)
	}
	possible := true
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("cargo")
		if at < 0 || !slices.Contains(c.words[at:], "test") {
			return false
		}
		args := c.words[at+slices.Index(c.words[at:], "test")+1:]
		var added []string
		if !slices.Contains(args, "--") {
			added = append(added, "--")
		}
		if !slices.Contains(args, "--exact") {
			// It would hold for the command's own filters too.
			filters := shell.Operands(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "--" }), cargoValued)
			_, skipsSome := c.option("--skip")
			possible = possible && len(filters) == 0 && !skipsSome
			added = append(added, "--exact")
		}
		c.insert(len(c.words), append(added, skips...)...)
		return true
	})
	return edited, possible && calls > 0 && !others
}

// surefireDefault selects the classes that Surefire runs unless it is told otherwise.
const surefireDefault = "Test*,*Test,*Tests,*TestCase"

var javaMethod = regexp.MustCompile(`^[\w.$]+#\w+$`)

func skipMaven(command string, failed []tests.Test) (string, bool) {
	ids := eachID(failed, strings.Clone)
	if slices.ContainsFunc(ids, func(id string) bool { return !javaMethod.MatchString(id) }) {
		return "", false
	}
	without := ",!" + strings.Join(ids, ",!")
	// A module may be left with no test.
	options := []string{"-Dtest=" + surefireDefault + without, "-Dsurefire.failIfNoSpecifiedTests=false"}
	edited, calls, others := editCalls(command, func(c *call) bool {
		at := c.after("mvn", "mvnw")
		if at < 0 {
			return false
		}
		if old, ok := c.option("-Dtest"); ok {
			return c.setValue(old, old.value+without)
		}
		c.add(at, options...)
		return true
	})
	if calls > 0 && !others {
		return edited, true
	}
	return exporting(edited, "MAVEN_OPTS", strings.Join(options, " "))
}
