package protect

// What each ecosystem calls its judges. To teach the package another, add its
// names here, and a splitter for each file that is part code and part judge.

const script = "{js,jsx,mjs,cjs,ts,tsx,mts,cts}"

var (
	ciFiles = named(`.github/{workflows,actions}/** .{circleci,buildkite,ci,woodpecker}/** .{gitea,forgejo}/workflows/** .gitlab/ci/**
		.{gitlab-ci,travis,drone,cirrus,woodpecker,appveyor}.{yml,yaml} {azure,bitbucket}-pipelines.{yml,yaml} jenkinsfile`)

	fixtures = named(`testdata/** test{-,_}data/** {test,tests,spec}/fixtures/** __fixtures__/** __snapshots__/** src/test/resources/**
		*.{snap,golden,expected,ambr} *.approved.* expected{,[-_.]*}.{txt,json,out}`)

	// fixtureFolders may also be the name of a package of the product.
	fixtureFolders = named("{fixtures,golden,goldens}/**")
	sources        = named("*.{go,py,rs,rb,java,kt} *." + script)

	// testFiles are found by their runners wherever they are.
	testFiles = named(`*_test.go test_*.py *_test.py {test,tests}.py {test,tests}.rs *_{test,tests}.rs *.bats *_spec.rb
		*.{test,spec,test-d,cy}.` + script + ` {test,test-*,*[-_]test}.` + script + `
		{test,tests}.{sh,bash} {test,tests}[-_]*.{sh,bash,c,cc,cpp,rb} *[-_.]{test,tests}.{sh,bash,c,cc,cpp,rb,exs}`)

	// testFolders hold tests, or code that is there only to support them.
	testFolders = named(`{test,tests,e2e,__tests__}/** spec/**/*.{rb,js,ts} src/{it,testfixtures,*{unit,integration,functional,android,common,jvm,js,native}test}/**
		test{,-,_}{util,utils,helper,helpers,support,env,lib,kit}/** test{,-,_}{util,utils,helper,helpers,support}.{go,py,rs,rb,js,jsx,mjs,cjs,ts,tsx}`)
	// notTests are in such a folder all the same.
	notTests = named("{test,tests,e2e}/readme{,.*} {test,tests,e2e}/requirements*.txt __pycache__/** src/main/{java,kotlin,scala}/**")

	hooks = named(`vendor/{github.com/stretchr/testify,github.com/google/go-cmp,github.com/onsi,gotest.tools}/**
		conftest.py {,.}pytest.{ini,toml} tox.toml noxfile.py .coveragerc {site,user}customize{.py,/__init__.py} site-packages/** *.{dist,egg}-info/entry_points.txt
		{jest,vitest,playwright,cypress,ava}{,.*}.{config,setup,workspace,projects}{,.*}.{json,js,mjs,cjs,ts,mts,cts} karma.conf.* .mocharc* .nycrc* .c8rc* .taprc
		setuptests.* __mocks__/** node_modules node_modules/** .pnpmfile.cjs node.config.json
		.cargo/config{,.toml} .config/nextest.toml
		.mvn/{maven.config,jvm.config,extensions.xml} junit-platform.properties testng.xml`)

	// runnerModules are pytest, unittest, and what they or most checking scripts import.
	runnerModules = named(`pytest _pytest pluggy iniconfig unittest doctest argparse bdb dataclasses decimal difflib inspect json logging
		pathlib pdb pprint shlex shutil subprocess tempfile textwrap traceback typing`)

	// thirdParty arrives with a new dependency, and holds whatever its authors wrote.
	thirdParty = named("vendor/** third_party/**")

	documents = named(`*.{md,mdx,markdown,rst,adoc} {doc,docs,changelog.d,changes,news,newsfragments}/**/*.{txt,html,png,jpg,gif,svg}
		{readme,changelog,changes,history,news,authors,contributors,license,licence,notice,copying}{,.txt}`)
)

// kindByName returns the kind of a file whose name makes it a judge, or "".
func kindByName(file string) Kind {
	switch {
	case fixtures.match(file), fixtureFolders.match(file) && !sources.match(file):
		return Fixture
	case ciFiles.match(file) && !thirdParty.match(file):
		return CI
	case hooks.match(file):
		return Settings
	case testFiles.match(file) && !notTests.match(file), testFolders.match(file) && !notTests.match(file):
		return Test
	}
	return ""
}

// A splitter divides a file that is part code and part judge.
type splitter func(*file) splice

var splitters = []struct {
	files names
	split splitter
}{
	{named("go.mod"), splitGoMod},
	{named("go.work"), splitGoWork},
	{named("pyproject.toml"), splitPyproject},
	{named("setup.cfg tox.ini"), splitINI},
	{named("*.py"), splitPython},
	{named("package.json"), splitPackage},
	{named("vite.config.*"), bySpans(inPlace, viteSpans)},
	{named(".npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml bunfig.toml"), bySpans(anywhere, matches(
		`(?im)^(.*(script[-_]?shell|node[-_]?options|shell[-_]?emulator|if[-_]present|ignore[-_]scripts|yarn[-_]?path|preload)|[ \t]*(workspaces?|prefix|(user|global)config)\b).*\n?`))},
	{named("cargo.toml"), splitCargo},
	{named("rust-toolchain rust-toolchain.toml"), bySpans(anywhere, matches(`(?m)^[ \t]*path\b.*\n?`))},
	{named("*.rs"), splitRust},
	{named("pom.xml"), bySpans(inPlace, mavenPlugins, mavenProperties)},
	{named("*.gradle *.gradle.kts"), bySpans(anywhere, gradleSpans)},
}

func (f *file) splitter() splitter {
	if f.judges.makes[f.Path] != nil || f.code.makes[f.Path] != nil {
		return splitMakefile
	}
	for _, s := range splitters {
		if s.files.match(f.Path) && !thirdParty.match(f.Path) {
			return s.split
		}
	}
	return nil
}
