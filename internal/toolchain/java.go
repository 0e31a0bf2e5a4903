package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/sandbox"
)

// gradleFiles is where Gradle looks, below GRADLE_RO_DEP_CACHE, for a file with
// the checksum that a repository has told it.
const gradleFiles = "gradle/modules-2/files-2.1"

var java = ecosystem{
	links:   map[string]string{".m2/wrapper/dists": "maven-wrapper", ".gradle/wrapper/dists": "gradle-wrapper"},
	stores:  []store{mavenDownloads, gradleDownloads},
	furnish: Job.furnishJava,
	env:     Job.javaEnv,
}

// mavenDownloads is Maven's local repository, which `mvn install` writes to. What
// is saved from it serves as a remote one, and Maven copies what it needs.
var mavenDownloads = store{dir: ".m2/repository", name: "maven", downloads: Job.mavenArtifacts}

var gradleDownloads = store{
	dir:  ".gradle/caches/modules-2/files-2.1",
	name: gradleFiles,
	downloads: func(_ Job, dir *os.Root) (names []string) {
		walk(dir, ".", func(name string, entry fs.DirEntry) bool {
			if entry.Type().IsRegular() {
				names = append(names, name)
			}
			return true
		})
		return names
	},
}

var (
	// mavenOrigin matches a line of _remote.repositories: a file, and the id of the
	// repository that it came from. The id is empty if the file was installed.
	mavenOrigin = regexp.MustCompile(`(?m)^([^#>/\n]+)>(.*)=\r?$`)
	// mavenRepository matches the declaration of a repository.
	mavenRepository = regexp.MustCompile(`(?s)<(?:pluginR|r)epository>.*?</(?:pluginR|r)epository>`)
	mavenID         = regexp.MustCompile(`<id>\s*(.*?)\s*</id>`)
	mavenWebURL     = regexp.MustCompile(`<url>\s*https?://`)
)

// mavenArtifacts returns the releases that Maven downloaded, and their checksums.
func (j Job) mavenArtifacts(dir *os.Root) (names []string) {
	// A repository that is not on the web may be a folder of the project.
	local := map[string]bool{"": true}
	for _, text := range j.searchCheckout(func(base string) bool { return base == "pom.xml" || base == "settings.xml" }) {
		for _, repository := range mavenRepository.FindAllString(text, -1) {
			if id := mavenID.FindStringSubmatch(repository); id != nil && !mavenWebURL.MatchString(repository) {
				local[id[1]] = true
			}
		}
	}
	walk(dir, ".", func(name string, entry fs.DirEntry) bool {
		if entry.Name() != "_remote.repositories" {
			return !strings.HasSuffix(name, "-SNAPSHOT")
		}
		downloaded := map[string]bool{}
		for _, m := range mavenOrigin.FindAllStringSubmatch(readText(dir, name), -1) {
			soFar, seen := downloaded[m[1]]
			downloaded[m[1]] = (soFar || !seen) && !local[m[2]]
		}
		for file, ok := range downloaded {
			file = path.Join(path.Dir(name), file)
			if ok && has(dir, file) && has(dir, file+".sha1") {
				names = append(names, file+".sha1", file)
			}
		}
		return false
	})
	return names
}

const mavenSettings = `<settings>
  <profiles>
    <profile>
      <id>muster-downloads</id>
      <repositories><repository>%[1]s</repository></repositories>
      <pluginRepositories><pluginRepository>%[1]s</pluginRepository></pluginRepositories>
    </profile>
  </profiles>
  <activeProfiles><activeProfile>muster-downloads</activeProfile></activeProfiles>
</settings>
`

func (j Job) furnishJava(home *os.Root) error {
	if !j.downloads() {
		return nil
	}
	repository := "<id>muster-downloads</id><url>" + html.EscapeString(fileURL(j.shared(mavenDownloads.name))) + "</url>" +
		"<snapshots><enabled>false</enabled></snapshots>"
	return errors.Join(
		writeFile(home, ".m2/settings.xml", fmt.Appendf(nil, mavenSettings, repository), 0o600),
		// These win over the project's. A build cache holds the results of tests.
		writeFile(home, ".gradle/gradle.properties", []byte("org.gradle.caching=false\norg.gradle.daemon=false\n"), 0o600),
	)
}

func (j Job) javaEnv(env sandbox.Environ, _ Command) {
	// Java takes neither folder from the environment, and only this variable
	// reaches the virtual machines that a build forks.
	options := "-Duser.home=" + javaQuote(env["HOME"]) + " -Djava.io.tmpdir=" + javaQuote(env["TMPDIR"])
	env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(options + " " + env["JAVA_TOOL_OPTIONS"])
	env["GRADLE_USER_HOME"] = j.inHome(".gradle")
	env["GRADLE_RO_DEP_CACHE"] = j.shared("gradle")
	if home := cmp.Or(env["JAVA_HOME"], j.Host.javaHome); home != "" {
		env["JAVA_HOME"] = home
	}
}

// javaQuote makes text one word of JAVA_TOOL_OPTIONS.
func javaQuote(text string) string {
	if !strings.ContainsAny(text, " \t\n'\"") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// javaHome returns the JDK that the java on PATH belongs to, or "" if that is a shim.
func javaHome(env sandbox.Environ, trees sandbox.Trees) string {
	program, _ := filepath.EvalSymlinks(env.Find("java"))
	home := filepath.Join(program, "..", "..")
	if _, inTree := trees.Rel(home); inTree || existing(home, "release") == "" {
		return ""
	}
	return home
}
