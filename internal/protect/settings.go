package protect

import (
	"regexp"
	"slices"
	"strings"
)

// checkerKeys returns the keys of the checkers that a command runs.
func (c *comparison) checkerKeys() []string {
	var keys []string
	for _, tool := range c.checkers() {
		keys = append(keys, tool.keys...)
	}
	return keys
}

var iniSection = regexp.MustCompile(`(?m)^\x{feff}?\[([^\]\n]*)\]`)

func splitINI(f *file) splice {
	judging := append(strings.Fields("tool:pytest pytest tox testenv coverage"), f.checkerKeys()...)
	return bySpans(anywhere, func(text string) []span {
		var spans []span
		headers := iniSection.FindAllStringSubmatchIndex(text, -1)
		for i, at := range headers {
			section := span{at[0], len(text)}
			if i+1 < len(headers) {
				section.end = headers[i+1][0]
			}
			name := text[at[2]:at[3]]
			if strings.Contains(text[section.start:section.end], "pytest11") || slices.ContainsFunc(judging, func(j string) bool { return strings.HasPrefix(name, j) }) {
				spans = append(spans, section)
			}
		}
		return spans
	})(f)
}

var viteTest = regexp.MustCompile(`['"]?\btest['"]?\s*(:\s*[{\w]|[,}])`)

// viteSpans finds the part of Vite's settings that Vitest reads.
func viteSpans(text string) []span {
	var spans []span
	mask := maskJS(text)
	done := 0
	for _, at := range viteTest.FindAllStringIndex(text, -1) {
		before := strings.TrimRight(mask[:at[0]], " \t\r\n")
		isKey := strings.HasSuffix(before, "{") || strings.HasSuffix(before, ",")
		if at[0] < done || !isKey || mask[at[1]-1] == '"' || mask[at[1]-1] == ' ' {
			continue
		}
		done = at[0]
		for depth := 0; done < len(mask) && (depth > 0 || mask[done] != ',' && nest(mask[done]) >= 0); done++ {
			depth += nest(mask[done])
		}
		if done < len(mask) && mask[done] == ',' {
			done++
		}
		spans = append(spans, span{at[0], done})
	}
	return spans
}

var (
	mavenProperties = matches(`(?s)<(skipTests|skipITs|skipExec|test|groups|excludedGroups|argLine|testFailureIgnore|testSourceDirectory|testOutputDirectory|maven\.test\.[\w.]+|(surefire|failsafe)\.[\w.]*(skip|[eE]xclude|[iI]nclude|fail|rerun)\w*)>[^<]*</[\w.]+>`)
	anyMavenPlugin  = matches(`(?s)<plugin>.*?</plugin>`)
	mavenTestPlugin = regexp.MustCompile(`surefire|failsafe|testCompile|<testExcludes|<testIncludes`)
)

// mavenPlugins finds the plugins that run tests, or choose which are compiled.
func mavenPlugins(text string) []span {
	return slices.DeleteFunc(anyMavenPlugin(text), func(s span) bool { return !mavenTestPlugin.MatchString(text[s.start:s.end]) })
}

var gradleTest = regexp.MustCompile(`(?m)^[ \t]*((tasks\.)?(test|testing|check|compileTest\w+)\s*[.{]|sourceSets\.test\b|tasks\b.*(\bTest\b|["'](test|check)["'])|.*\bexcludedTaskNames\b|gradle\.taskGraph\b)`)

// gradleSpans finds the statements that configure tests. One that is inside a
// block counts with the whole block, so that it can be moved.
func gradleSpans(text string) []span {
	var spans []span
	mask := maskJS(text)
	start := 0
	depth := 0
	for i := range len(mask) {
		depth += nest(mask[i])
		if depth == 0 && mask[i] == '\n' || i == len(mask)-1 {
			if gradleTest.MatchString(withoutComments(text[start:i+1], mask[start:i+1])) {
				spans = append(spans, span{start, i + 1})
			}
			start = i + 1
		}
	}
	return spans
}
