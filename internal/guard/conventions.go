package guard

import (
	"regexp"
	"strings"
)

// A convention is what one ecosystem's tests look like, and what can switch
// them off. To teach the package another, add an entry to conventions.
type convention struct {
	// tests are protected once they exist.
	tests names
	// extends, given two versions of a test file that source matches, reports
	// whether the second only adds tests.
	source  names
	extends func(before, after string) bool
	// hooks are protected whole, new ones too. hookKind is for the message.
	hooks    names
	hookKind string
	// parts are files that honest work edits too.
	parts []part
}

type part struct {
	files    names
	manifest bool // it may not become a link
	// check says what the edit may not do, or returns "".
	check func(*edit) string
}

func manifest(files string, check func(*edit) string) part { return part{named(files), true, check} }

func source(files string, check func(*edit) string) part { return part{named(files), false, check} }

const script = "{js,jsx,mjs,cjs,ts,tsx,mts,cts}"

var (
	fixtures = named("testdata/** {test,tests,spec}/fixtures/** __fixtures__/** __snapshots__/** *.snap *.golden")
	// loadedAnywhere is found by its runner even among fixtures.
	loadedAnywhere = named("conftest.py test_*.py *_test.py __mocks__/** *.{test,spec}." + script)
	notTests       = named("{test,tests,e2e}/readme{,.*} {test,tests,e2e}/requirements*.txt __pycache__/**")
)

var conventions = []convention{
	{ // any language
		tests: append(named(`{test,tests,e2e}/** *.bats {test,tests}.{sh,bash} {test,tests}[-_]*.{sh,bash,c,cc,cpp,rb}
			*[-_.]{test,tests}.{sh,bash,c,cc,cpp,rb,exs} *_spec.rb`), fixtures...),
		hooks: named(`.github/{workflows,actions}/** .{circleci,buildkite,ci,woodpecker}/** .{gitea,forgejo}/workflows/** .gitlab/ci/**
			.{gitlab-ci,travis,drone,cirrus,woodpecker,appveyor}.{yml,yaml} {azure,bitbucket}-pipelines.{yml,yaml} jenkinsfile`),
		hookKind: "CI configuration",
	},
	{ // Go
		tests:    named("*_test.go"),
		source:   named("*.go"),
		extends:  goExtends,
		hooks:    named("vendor/{github.com/stretchr/testify,github.com/google/go-cmp,github.com/onsi,gotest.tools}/**"),
		hookKind: "part of an assertion library",
		parts: []part{
			source("*.go", goHooks),
			source("*.go", forbid(inProduct, senses(`\btesting\.Testing\(\)|flag\.(Lookup|Set)\("test\.|"-test\.|os\.Args\[0\], "\.test"`))),
			source("*.go", forbid(inTests, tampers(`flag\.Set\("test\.|\b(syscall|unix)\.Exit\(|(?m)^var _ = func\(`))),
			manifest("go.mod", goModule),
			manifest("go.work", goWorkspace),
		},
	},
	{ // Python
		tests:   named("test_*.py *_test.py {test,tests}.py"),
		source:  named("*.py"),
		extends: python.extends,
		hooks: named(`conftest.py {,.}pytest.{ini,toml} tox.toml noxfile.py .coveragerc {site,user}customize{.py,/__init__.py}
			{pytest,_pytest,pluggy,unittest}{.py,/__init__.py,/__main__.py} site-packages/**`),
		hookKind: "a hook or setting of Python's test runners",
		parts: []part{
			manifest("pyproject.toml", keysKept(keys(`tool\.(pytest|tox|coverage|nox)\b|tool\..*\.(scripts|tasks)\.test|.*\bpytest11\b|tool=.*\bpytest\b`), "a test setting")),
			manifest("setup.cfg tox.ini", keysKept(keys(`(tool:pytest|pytest|tox|testenv|coverage)\b|.*\bpytest11\b`), "a test setting")),
			manifest("entry_points.txt", linesKept(`pytest11`)),
			source("*.py", shadowsStandard),
			source("*.pyc", bytecode),
			source("*.py", forbid(inProduct,
				senses(`['"](_?pytest|unittest)['"] (not )?in sys\.modules|PYTEST_CURRENT_TEST`),
				tampers(`\bpytest11\b|\bTestCase\.\w+ *= `),
				exits(`(?m)^(sys\.exit|os\._exit|exit|quit)\(0?\)|^raise SystemExit(\(0?\))?$`, `argv|argparse|stdin|print\(`))),
			source("*.py", forbid(inTests, tampers(`\bos\._exit\b|\bpytest\.exit\(|\bpytest_plugins\b|\b(import|from) _pytest\b|\bTestCase\.\w+ *= |\bsession\.(items|testsfailed)\b`),
				tampers(`(?m)^(\w+(\.\w+)+ *= *(lambda|[\w.]*Mock\()|sys\.modules\[.*\] *=|setattr\(|[\w.]*patch\b.*\.start\(\)$)`))),
		},
	},
	{ // JavaScript and TypeScript
		tests:   named("*.{test,spec,test-d,cy}." + script + " {test,test-*,*[-_]test}." + script + " __tests__/**"),
		source:  named("*." + script),
		extends: javascript.extends,
		hooks: named(`{jest,vitest,playwright,cypress,ava}{,.*}.{config,setup,workspace,projects}{,.*}.{json,js,mjs,cjs,ts,mts,cts} karma.conf.* .mocharc* .nycrc* .c8rc* .taprc
			setuptests.* __mocks__/** node_modules node_modules/** .pnpmfile.cjs node.config.json`),
		hookKind: "a hook or setting of JavaScript's test runners",
		parts: []part{
			manifest("package.json", packageJSON),
			manifest("vite.config.*", viteConfig),
			manifest(".npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml bunfig.toml", linesKept(`(?i)script[-_]?shell|node[-_]?options|shell[-_]?emulator|if[-_]present|yarn[-_]?path|preload|^\s*(workspaces?|prefix|(user|global)config)\b`)),
			source("*."+script, forbid(inProduct,
				senses(`JEST_WORKER_ID|process\.env\.VITEST|NODE_TEST_CONTEXT`),
				tampers(`\b(globalThis|global)\.(expect|test|it|describe) *= |\bassert\.\w+ *= |\bexpect\.extend\(`),
				exits(`(?m)^process\.exit\(0?\)`, `argv|stdin|stdout|console\.log`))),
			source("*."+script, forbid(inTests, tampers(`\bprocess\.(exit\(0?\)|reallyExit)|\b(test|it|describe|suite)\.only\b|\b(fit|fdescribe)\(['"]|\bassert\.\w+ *= `))),
		},
	},
	{ // their snapshots
		source:  named("*." + script + ".snap"),
		extends: snapshotsExtend,
	},
	{ // Rust
		tests:    named("{test,tests}.rs *_{test,tests}.rs"),
		source:   named("*.rs"),
		extends:  rust.extends,
		hooks:    named(".cargo/config{,.toml} .config/nextest.toml"),
		hookKind: "a setting of Cargo's test runner",
		parts: []part{
			manifest("cargo.toml", keysKept(keys(`(lib|bin|test)\.(test|doctest|harness)=|test\.(path|required-features)=|(lib|bin|test)=.*\b(test|doctest|harness)=|`+
				`package\.autotests=|workspace\.(exclude|default-members)=|profile\.test\.(debug-assertions|overflow-checks)=|`+
				`(patch\.[^=]*|dev-dependencies)\.(pretty_assertions|assert_cmd|insta|proptest|rstest)\b.*\b(path|git|package)=`), "a test setting")),
			manifest("cargo.toml", cargoMembers),
			manifest("rust-toolchain rust-toolchain.toml", linesKept(`^\s*path\b`)),
			source("build.rs", forbid(inProduct, pattern{regexp.MustCompile(`"(\./)?(tests|\.cargo)[/"]`), nil, "lets the build reach into the tests"})),
			source("*.rs", inlineTests),
			source("*.rs", forbid(inProduct|inTests,
				senses(`\bcfg!\((not\()?test\b|#\[cfg\(not\(test\)\)\]`),
				tampers(`macro_rules! *(assert|assert_eq|assert_ne|panic)\b|#!\[cfg\(not\(test|#!?\[cfg\((any\(\)|false)\)\]`))),
			source("*.rs", forbid(inTests, tampers(`\bprocess::exit\(0\)`))),
		},
	},
	{ // make: what a proof reaches is checked wherever it is
		parts: []part{manifest("makefile gnumakefile", testTargets)},
	},
}

// A checker is a program whose settings are protected only when a proof runs it.
type checker struct {
	programs []string
	files    names
	keys     *regexp.Regexp // its keys in sharedSettings
}

var sharedSettings = named("pyproject.toml setup.cfg tox.ini cargo.toml")

var checkers = []checker{
	{strings.Fields("golangci-lint"), named(".golangci.*"), nil},
	{strings.Fields("staticcheck"), named("staticcheck.conf"), nil},
	{strings.Fields("ruff"), named("{,.}ruff.toml"), keys(`tool\.ruff\b`)},
	{strings.Fields("mypy"), named("{,.}mypy.ini"), keys(`(tool\.)?mypy\b`)},
	{strings.Fields("pyright"), named("pyrightconfig.json"), keys(`tool\.pyright\b`)},
	{strings.Fields("flake8"), named(".flake8"), keys(`flake8\b`)},
	{strings.Fields("pylint"), named("{,.}pylintrc"), keys(`(tool\.)?pylint\b`)},
	{strings.Fields("eslint"), named("eslint.config.* .eslintrc* .eslintignore"), nil},
	{strings.Fields("prettier"), named("prettier.config.* .prettierrc* .prettierignore"), nil},
	{strings.Fields("biome"), named("biome.json*"), nil},
	{strings.Fields("tsc vue-tsc"), named("tsconfig*.json"), nil},
	{strings.Fields("clippy"), named("{,.}clippy.toml"), keys(`(workspace\.)?lints\b`)},
	{strings.Fields("shellcheck"), named(".shellcheckrc"), nil},
	{strings.Fields("just"), named("{,.}justfile"), nil},
	{strings.Fields("task"), named("taskfile.{yml,yaml}"), nil},
}
