package testrun_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/muster/muster/internal/testrun"
)

// A javaRun is what a real Maven or Gradle printed and reported for
// testdata/java.txtar. They need Maven Central, so only -record runs them.
type javaRun struct {
	Output  string            `json:"output"`
	Reports map[string]string `json:"reports,omitempty"`
}

var javaCases = []struct{ command, want string }{
	{"mvn -B test", ""},
	{"mvn -q test", ""},
	{"mvn -B test -pl none", "no test ran (Maven)"},
	{"mvn -q test -Dtest=Typo -Dsurefire.failIfNoSpecifiedTests=false", "no test ran (Maven)"},
	{"mvn -B test -pl some -Dtest=SomeTest#later", "no test ran (Maven): skipped: no database"},
	{"mvn -q test -pl some -Dtest=SomeTest#later", "no test ran (Maven): skipped: no database"},
	{"mvn -q test -DskipTests", "no test ran (Maven)"},
	{"mvn -B compile", ""},
	{"gradle --no-daemon test", ""},
	{"gradle --no-daemon :none:test", "no test ran (Gradle)"},
	{"gradle --no-daemon -q :some:test --tests SomeTest.later", "no test ran (Gradle)"},
	{"gradle --no-daemon build -x test", ""},
}

func recordJava(t *testing.T, command string) javaRun {
	archive, err := txtar.ParseFile("testdata/java.txtar")
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, files))
	cmd := exec.CommandContext(t.Context(), "bash", "-c", command)
	cmd.Dir = root
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)

	// These tell of the machine, and nothing of the tests.
	local := regexp.MustCompile(`(?s)<properties>.*</properties>| hostname="[^"]*"|\[INFO\] Download[^\n]*\n`)
	clean := func(text []byte) string {
		return strings.ReplaceAll(local.ReplaceAllString(string(text), ""), root, "/project")
	}
	run := javaRun{Output: clean(output), Reports: map[string]string{}}
	for _, pattern := range []string{"*/target/*/TEST-*.xml", "*/build/*/*/TEST-*.xml"} {
		names, err := fs.Glob(os.DirFS(root), pattern)
		require.NoError(t, err)
		for _, name := range names {
			data, err := fs.ReadFile(os.DirFS(root), name)
			require.NoError(t, err)
			run.Reports[name] = clean(data)
		}
	}
	return run
}

func TestMavenAndGradle(t *testing.T) {
	runs := map[string]javaRun{}
	if *record {
		for _, c := range javaCases {
			runs[c.command] = recordJava(t, c.command)
		}
		data, err := json.MarshalIndent(runs, "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile("testdata/java.json", append(data, '\n'), 0o644))
	}
	data, err := os.ReadFile("testdata/java.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &runs))

	started := time.Now()
	judge := func(command string, run javaRun, written time.Time) string {
		checkout := fstest.MapFS{}
		for name, text := range run.Reports {
			checkout[name] = &fstest.MapFile{Data: []byte(text), ModTime: written}
		}
		r := testrun.New(command, checkout, started)
		_, _ = r.Shown.Write([]byte(run.Output))
		return r.NoTestRan()
	}
	for _, c := range javaCases {
		require.Contains(t, runs, c.command, "record it with go test -record")
		assert.Equal(t, c.want, judge(c.command, runs[c.command], started), c.command)
	}
	assert.Equal(t, "no test ran (Maven)", judge("mvn -q test", runs["mvn -q test"], started.Add(-time.Minute)), "an old report counts for nothing")
	assert.Equal(t, "no test ran (Maven)", judge("make test", runs["mvn -B test -pl none"], started))
	assert.Empty(t, judge("make test", runs["mvn -B test"], started))
	assert.Empty(t, judge("mvn -q test && rm -r some/target", javaRun{}, started))
	assert.Equal(t, "no test ran (Maven)", judge("make test", runs["mvn -B test -pl some -Dtest=SomeTest#later"], started))
}
