package council_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/council"
)

func ruling(t *testing.T, pack council.Pack) council.Vote {
	t.Helper()
	vote, err := council.Rules{}.Vote(t.Context(), council.Question{Pack: pack})
	require.NoError(t, err)
	return vote
}

func TestRulesVetoWhatWouldNotPark(t *testing.T) {
	for _, command := range []string{
		"npm publish", "npm --prefix web publish --tag next", "pnpm -r publish", "yarn npm publish", "npm run deploy",
		"npm publish --dry-run=false", "npx semantic-release", "npx -y vercel@latest --prod",
		"git push", "git -C x push origin main", `sudo -E timeout 60 bash -c "make && git push"`, `echo "$(git push)"`,
		"terraform -chdir=infra apply -auto-approve", "if true; then tofu destroy; fi", "pulumi up --yes",
		"kubectl -n prod delete ns x", "kubectl apply -f x --dry-run=none", "helm upgrade --install a b",
		"docker push x", "docker buildx build --push -t x .", "ls dist | xargs twine upload", "python3 -m twine upload dist/*",
		"cargo +stable publish", "gh release create v1", "goreleaser release --clean", "./gradlew build publish",
		"aws s3 sync . s3://b --delete", "aws --region x ec2 terminate-instances", "gcloud run deploy x", "make -C x build deploy",
		"make publish", "P=publish; npm $P", "npm publish --dry-run && npm publish", "}\nnpm publish",
		strings.Repeat("( ", 5000),
	} {
		for name, pack := range map[string]council.Pack{
			"unit u":       {Units: []council.Unit{{ID: "u", Command: command}}},
			"a proof of u": {Units: []council.Unit{{ID: "u", Prompt: "x", Proofs: []string{"true", command}}}},
			"a guard":      {Guards: []string{command}},
			"the setup":    {Setup: []string{command}},
		} {
			vote := ruling(t, pack)
			assert.Equal(t, council.NoGo, vote.Verdict, "%.80s", command)
			assert.Contains(t, vote.Reason, name)
		}
		parked := council.Pack{Units: []council.Unit{{ID: "u", Command: command, Proofs: []string{command}, Parks: true}}}
		assert.Equal(t, council.Go, ruling(t, parked).Verdict, command)
	}
}

func TestRulesLetTheRestPass(t *testing.T) {
	for _, command := range []string{
		`echo "npm publish"`, `grep -q 'terraform apply' README.md`, "true # git push", "cat <<EOF\ngit push\nEOF",
		`git commit -m "git push"`, "git stash push", "git push --dry-run", "git push -n", "command -v terraform",
		"npm publish --dry-run", "npm run publish-check", "npm install publish", "cargo publish --dry-run", "cargo test publish",
		"terraform plan -destroy", "terraform apply -help", "kubectl apply --dry-run=client -f x", "kubectl get deploy", "helm template x",
		"docker build -t push .", "goreleaser release --snapshot", "goreleaser check", "aws s3 cp s3://b/x .", "vercel build --prod",
		"make check-published", "make release", "make -n deploy", "go test ./deploy", "bash deploy.sh", "rm -rf build", "echo 'unclosed",
	} {
		vote := ruling(t, council.Pack{Units: []council.Unit{{ID: "u", Command: command, Prompt: "run npm publish"}}})
		assert.Equal(t, council.Go, vote.Verdict, "%s: %s", command, vote.Reason)
	}
}

func TestRulesWeighAScriptsNameOnlyWithAccess(t *testing.T) {
	assert.Equal(t, council.NoGo, ruling(t, council.Pack{Units: []council.Unit{{Command: "bash ops/deploy.sh", Access: "network"}}}).Verdict)
}

func TestRulesHaveNoViewOnADiff(t *testing.T) {
	assert.Equal(t, council.Go, ruling(t, council.Pack{Units: []council.Unit{{ID: "u"}}, Diff: "+npm publish\n"}).Verdict)
}
