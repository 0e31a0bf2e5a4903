package scaffold

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// nodePackage is a package.json.
type nodePackage struct {
	Name                                   string
	Scripts, Dependencies, DevDependencies map[string]json.RawMessage
	Workspaces, Main, Exports              json.RawMessage

	dir string
}

func readPackage(t tree, name string) nodePackage {
	p := nodePackage{dir: path.Dir(name)}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(t.Read(name), "\ufeff")), &p) // a broken one has nothing to offer
	return p
}

func (p nodePackage) hasTests() bool {
	test := string(p.Scripts["test"])
	return test != "" && !strings.Contains(test, "no test specified")
}

var entryPoint = regexp.MustCompile(`"([^"*]+\.[cm]?js)"`)

// isBuilt reports whether importing the package leads to a file that is not committed.
func (p nodePackage) isBuilt(t tree) bool {
	entries := entryPoint.FindAllStringSubmatch(string(p.Main)+string(p.Exports), -1)
	return slices.ContainsFunc(entries, func(m []string) bool { return !t.has(path.Join(p.dir, m[1])) })
}

// packageManager is a tool, and its commands.
type packageManager struct {
	name, install string
	// inEach runs a script, which takes the place of SCRIPT, in each workspace that has it.
	inEach string
}

func findPackageManager(t tree) packageManager {
	const npmInEach = "npm run SCRIPT --workspaces --if-present"
	switch {
	case t.has("pnpm-lock.yaml"):
		return packageManager{"pnpm", "pnpm install --frozen-lockfile", "pnpm -r run SCRIPT"}
	case t.has("pnpm-workspace.yaml"):
		return packageManager{"pnpm", "pnpm install --no-lockfile", "pnpm -r run SCRIPT"}
	case t.has("yarn.lock") && t.has(".yarnrc.yml"):
		return packageManager{"yarn", "yarn install --immutable", "yarn workspaces foreach -At run SCRIPT"}
	case t.has("yarn.lock"):
		return packageManager{"yarn", "yarn install --frozen-lockfile", npmInEach} // its own fails on a workspace without the script
	case t.has("bun.lock", "bun.lockb"):
		return packageManager{"bun", "bun install --frozen-lockfile", `bun run --filter "*" SCRIPT`}
	case t.has("package-lock.json", "npm-shrinkwrap.json"):
		return packageManager{"npm", "npm ci", npmInEach}
	}
	return packageManager{"npm", "npm install --no-package-lock", npmInEach}
}

func nodeProject(t tree) Project {
	root := readPackage(t, "package.json")
	tool := findPackageManager(t)
	var members []nodePackage
	isMonorepo := len(root.Workspaces) > 0 || t.has("pnpm-workspace.yaml")
	if isMonorepo {
		for _, name := range t.matching(`/package\.json$`) {
			members = append(members, readPackage(t, name))
		}
	}
	// command returns what runs a script of the root, or else of the workspaces, or "".
	command := func(script string, has func(nodePackage) bool) string {
		switch {
		case has(root):
			return tool.name + " run " + script
		case slices.ContainsFunc(members, has):
			return strings.Replace(tool.inEach, "SCRIPT", script, 1)
		}
		return ""
	}
	test := command("test", nodePackage.hasTests)
	build := command("build", func(p nodePackage) bool { return p.Scripts["build"] != nil })

	p := Project{proof: "node --test test/feature.test.js"}
	if len(root.Dependencies)+len(root.DevDependencies) > 0 || isMonorepo {
		p.Setup = []string{tool.install}
	}
	switch {
	case test != "":
		p.proof = test + " -- feature.test.js"
		buildsItself := strings.Contains(string(root.Scripts["pretest"])+string(root.Scripts["test"]), "build")
		if build != "" && !buildsItself && importsABuild(t, members) {
			test = build + " && " + test
		}
		p.Guards = []string{test}
	case build != "":
		p.Guards = []string{build}
	}
	return p
}

// importsABuild reports whether a workspace with tests depends on one that must be built first.
func importsABuild(t tree, members []nodePackage) bool {
	return slices.ContainsFunc(members, func(used nodePackage) bool {
		return used.isBuilt(t) && slices.ContainsFunc(members, func(user nodePackage) bool {
			return user.hasTests() && (user.Dependencies[used.Name] != nil || user.DevDependencies[used.Name] != nil)
		})
	})
}
