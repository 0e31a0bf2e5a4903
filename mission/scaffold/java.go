package scaffold

// Maven and Gradle download a plugin or a test runner only when a build comes to
// it. So setup takes the guard's steps with no test selected, and then removes
// what it built.

const noMavenTest = `test "-Dtest=*#none" -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false`

func javaProject(t tree) Project {
	hasTests := len(t.matching(`(^|/)src/\w*[tT]est/.*\.(java|kt|groovy|scala)$`)) > 0
	if t.has("pom.xml") {
		return mavenProject(t, hasTests)
	}
	return gradleProject(t, hasTests)
}

func mavenProject(t tree, hasTests bool) Project {
	mvn := "mvn -B"
	if t.has("mvnw") && t.has(".mvn/wrapper/maven-wrapper.properties") {
		mvn = "./mvnw -B"
	}
	fetch := "compile"
	guard := fetch
	if hasTests || t.mention(`<testSourceDirectory>`, "pom.xml") {
		fetch = noMavenTest
		guard = "test"
	}
	return Project{
		Setup:  []string{mvn + " -q " + fetch, mvn + " -q clean"},
		Guards: []string{mvn + " -o " + guard},
		proof:  mvn + " -o test -Dtest=FeatureTest",
	}
}

// beforeDryRun matches the address of a Gradle before 8.3, which has no --test-dry-run.
const beforeDryRun = `gradle-([1-7]\.|8\.[0-2][.-])`

func gradleProject(t tree, hasTests bool) Project {
	gradle := "gradle"
	if t.has("gradlew") && t.has("gradle/wrapper/gradle-wrapper.jar") {
		gradle = "./gradlew"
	}
	guard := "assemble"
	if hasTests {
		guard = "test"
	}
	fetch := guard
	if hasTests && !t.mention(beforeDryRun, "gradle/wrapper/gradle-wrapper.properties") {
		fetch += " --test-dry-run"
	}
	return Project{
		Setup:  []string{gradle + " -q " + fetch, gradle + " -q clean"},
		Guards: []string{gradle + " --offline " + guard},
		proof:  gradle + " --offline test --tests FeatureTest",
	}
}
