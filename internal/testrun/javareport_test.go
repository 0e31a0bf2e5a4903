package testrun_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testrun"
	"github.com/muster/muster/swarm/job/tests"
)

// Maven and Gradle need a registry to run a test, so scripts put their recorded reports in place.
func TestJUnitReports(t *testing.T) {
	p := open(t, "junit", "make")
	require.NoError(t, os.Chmod(p.dir+"/gradlew", 0o700))
	all := in("org.x.ATest", "passed good", "failed bad", "passed badInput", "skipped later")
	p.has("./gradlew test", all...).says(t, "expected:<3> but was:<2>\n\tat org.x.ATest.bad(ATest.java:5)")
	e := p.has("make test", all...)
	e.says(t, "expected:<3> but was:<2>\n\tat org.x.ATest.bad(ATest.java:5)\nprinted")
	assert.Nil(t, p.collect("make -n test").results, "a report that the command did not write")

	for command, want := range map[string]string{
		"mvn -q test":           "mvn -q test '-Dtest=Test*,*Test,*Tests,*TestCase,!org.x.ATest#bad' -Dsurefire.failIfNoSpecifiedTests=false",
		"mvn test -Dtest=ATest": "mvn test '-Dtest=ATest,!org.x.ATest#bad'",
		"make test":             `export MAVEN_OPTS="${MAVEN_OPTS-} "'-Dtest=Test*,*Test,*Tests,*TestCase,!org.x.ATest#bad -Dsurefire.failIfNoSpecifiedTests=false'; make test`,
	} {
		guard, ok := testrun.Skipping(command, e.results.With(tests.Failed))
		assert.True(t, ok)
		assert.Equal(t, want, guard)
	}
	p.has(`make -n test; echo "[ERROR] $PWD/src/BTest.java:[2,26] cannot find symbol"`, "broken src/BTest.java")
}
