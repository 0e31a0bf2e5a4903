package council

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell"
)

// An effect is a use of a program that reaches beyond the checkout for good.
type effect struct {
	programs []string
	operands *regexp.Regexp // matches the first operands, joined by spaces
	valued   string         // options whose value is not an operand
	dry      []string       // its own spellings of a dry run
}

func does(programs, operands, valued, dry string) effect {
	return effect{strings.Fields(programs), regexp.MustCompile(`^(?:` + operands + `)(?: |$)`), valued, strings.Fields(dry)}
}

// shipping is a target or script whose name says that it ships.
const shipping = `(?:deploy|publish)(?:[-_:](?:prod|production|staging|live|all|docs|site|image|npm|release))?`

var effects = []effect{
	does("git", `push|send-email`, "-C -c --git-dir --work-tree", "-n"),
	does("gh glab", `release (create|delete|upload|edit)|(pr|mr) (create|merge)|repo (create|delete|archive)|workflow run|secret (set|delete)`, "-R --repo", ""),

	does("npm pnpm yarn bun", `(npm )?(publish|unpublish|deprecate)|dist-tag (add|rm)|run(-script)? `+shipping+`|(workspace \S+ )(npm )?publish`, "--prefix -C --dir --cwd -w --workspace --filter -F --registry --tag --access --otp", ""),
	does("yarn", shipping, "--cwd", ""),
	does("lerna changeset vsce ovsx jsr deno poetry uv hatch flit pdm maturin", `publish`, "--directory --project", ""),
	does("semantic-release release-it gh-pages", `.*`, "", "-d"),
	does("twine", `upload`, "", ""),
	does("setup.py", `(\S+ )*upload`, "", ""),
	does("cargo", `(\+\S+ )?(publish|yank)`, "--config -Z -C", "-n"),
	does("gem", `push|yank`, "", ""),
	does("dotnet", `nuget (push|delete)`, "", ""),
	does("mvn mvnw", `(\S+ )*(deploy|release:perform)`, "-f -pl -P -s", ""),
	does("gradle gradlew", `(\S+ )*(\S*:)?publish`, "-p -x", "-m"),
	does("goreleaser", `release|publish|`, "-f --config", "--snapshot --skip=publish"),
	does("make gmake just task", `(\S+ )*`+shipping, "-C -f -j", "-n --just-print"),

	does("docker podman buildah", `(image |manifest |compose )?push|stack (deploy|rm)|.*--push`, "-H --host --context -c -f --file", ""),
	does("kubectl oc", `apply|create|delete|replace|patch|scale|drain|set|rollout (restart|undo)`, "-n --namespace --context --kubeconfig --cluster -s --server -f", "--local"),
	does("helm helmfile", `install|upgrade|uninstall|delete|rollback|push|apply|sync|destroy`, "-n --namespace --kube-context --kubeconfig -f -e", ""),
	does("terraform tofu terragrunt", `(run-all |run )?(apply|destroy|import|state (rm|mv|push))`, "", ""),
	does("pulumi", `up|update|destroy`, "-C --cwd -s --stack", "--preview-only"),
	does("ansible-playbook", `.+`, "", "--check -C --syntax-check --list-tasks --list-hosts"),
	does("cdk cdktf sam serverless sls sst", `deploy|destroy|delete|remove`, "--profile --app --stage", ""),
	does("aws", `s3 (rm|rb|mv|(cp|sync) \S+ s3://\S*)|\S+ (deploy|publish|(create|delete|put|update|terminate|run|send)-\S+)`, "--profile --region --endpoint-url --output --exclude --include --acl", ""),
	does("gsutil", `rm|rb|mv|(cp|rsync) \S+ gs://\S*`, "", "-n"),
	does("gcloud az", `(\S+ ){1,4}(deploy|delete|create)`, "--project", "--what-if"),
	does("fly flyctl firebase netlify vercel wrangler railway kamal", `(pages |apps )?(deploy|publish|destroy|up)`, "-a --app --project -c --config", ""),
	does("vercel", `.*--prod`, "", ""),
}

var shippingScript = regexp.MustCompile(`^(?:deploy|publish|release)(?:[-_]\w+)?(?:\.(?:sh|bash|py|js|mjs))?$`)

// irreversible reports whether call has a known effect. A script's name is
// weak evidence, so it counts only with access beyond the sandbox.
func irreversible(call shell.Call, access bool) bool {
	args := call.Args
	if p := call.Program(); shell.IsShell(p) || p == "node" || strings.HasPrefix(p, "python") {
		// What counts is the script or module that the interpreter is given.
		if i := slices.IndexFunc(args[1:], func(a string) bool { return !strings.HasPrefix(a, "-") }); i >= 0 {
			args = args[1+i:]
		}
	}
	program := path.Base(args[0])
	args = args[1:]
	if slices.ContainsFunc(args, rehearses) || slices.Equal(args, []string{"--version"}) {
		return false
	}
	if access && shippingScript.MatchString(program) {
		return true
	}
	return slices.ContainsFunc(effects, func(e effect) bool {
		if !slices.Contains(e.programs, program) || slices.ContainsFunc(args, func(a string) bool { return slices.Contains(e.dry, a) }) {
			return false
		}
		words := shell.Operands(args, e.valued)
		// These two options are the effect itself, except where they only pick settings.
		for _, option := range []string{"--push", "--prod"} {
			if slices.Contains(args, option) && (option == "--push" || len(words) == 0) {
				words = append(words, option)
			}
		}
		return e.operands.MatchString(strings.Join(words, " "))
	})
}

func rehearses(arg string) bool {
	name, value, _ := strings.Cut(arg, "=")
	switch name {
	case "--dry-run", "--dryrun", "--dry":
		return value != "false" && value != "none" && value != "0" && !strings.Contains(value, shell.Unknown)
	}
	return arg == "--help" || arg == "-help"
}
