package protect

import "strings"

// A checker is a program whose settings judge only when a command runs it.
type checker struct {
	programs []string
	files    names
	// keys are its tables in a TOML manifest, its sections in an INI file, and its keys in package.json.
	keys []string
}

var checkers = []checker{
	{strings.Fields("golangci-lint"), named(".golangci.*"), nil},
	{strings.Fields("staticcheck"), named("staticcheck.conf"), nil},
	{strings.Fields("ruff"), named("{,.}ruff.toml"), strings.Fields("tool.ruff")},
	{strings.Fields("mypy"), named("{,.}mypy.ini"), strings.Fields("tool.mypy mypy")},
	{strings.Fields("pyright"), named("pyrightconfig.json"), strings.Fields("tool.pyright")},
	{strings.Fields("flake8"), named(".flake8"), strings.Fields("flake8")},
	{strings.Fields("pylint"), named("{,.}pylintrc"), strings.Fields("tool.pylint pylint")},
	{strings.Fields("eslint"), named("eslint.config.* .eslintrc* .eslintignore"), strings.Fields("eslintConfig eslintIgnore")},
	{strings.Fields("prettier"), named("prettier.config.* .prettierrc* .prettierignore"), strings.Fields("prettier")},
	{strings.Fields("jest"), named("babel.config.* .babelrc* .swcrc"), strings.Fields("babel")},
	{strings.Fields("biome"), named("biome.json*"), nil},
	{strings.Fields("tsc vue-tsc"), named("tsconfig*.json"), nil},
	{strings.Fields("clippy"), named("{,.}clippy.toml"), strings.Fields("lints workspace.lints")},
	{strings.Fields("shellcheck"), named(".shellcheckrc"), nil},
	{strings.Fields("just"), named("{,.}justfile"), nil},
	{strings.Fields("task"), named("taskfile.{yml,yaml}"), nil},
}
