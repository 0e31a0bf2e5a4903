#!/usr/bin/env bash
# Runs plan.go twice on a repository made from the installed Go tree: with a new
# state dir, and then with warm checkouts and caches. Both runs must deliver 20
# units, and not the one that breaks its package.
#
#	bench/gotree/run.sh [DIR]
#
# DIR must not exist yet, and is kept. Without it, nothing is left behind.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
if (($#)); then
	mkdir "$1"
	dir=$(cd "$1" && pwd)
else
	dir=$(mktemp -d)
	trap 'chmod -R u+w "$dir"; rm -rf "$dir"' EXIT
fi
fail() { echo "gotree: $*" >&2; exit 1; }

go build -C "$here/../.." -o "$dir/muster" ./cmd/muster
goroot=$(go env GOROOT)
mkdir "$dir/repo"
cd "$dir/repo"
cp -RL "$goroot"/{src,lib,VERSION,go.env} .
chmod -R u+w .
ln -s "$goroot/pkg" pkg
git init -q -b main
git add -f .
git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0 commit -qm "The Go tree"
echo "Test for emptiness in one way." >"$dir/GOAL.md"
echo "$(git ls-files | wc -l) files"

echo "| run | time | proof runs in the logs |"
echo "|---|---|---|"
for run in first second; do
	began=$SECONDS status=0
	"$dir/muster" run --goal "$dir/GOAL.md" --plan "$here/plan.go" --state-dir "$dir/state" --council rules --yes \
		>"$dir/$run.log" 2>&1 || status=$?
	took=$((SECONDS - began))
	((status == 1)) || fail "the $run run exited with $status, not 1: $(tail -20 "$dir/$run.log")"
	branch=$(grep -o 'muster/[0-9]\{8\}-[0-9a-z-]*' "$dir/$run.log" | tail -1)
	(($(git rev-list --count "main..$branch") == 20)) || fail "$branch does not have 20 commits: $(tail -40 "$dir/$run.log")"
	git diff --quiet main "$branch" -- src/hash/crc64 || fail "$branch has the broken package"
	"$dir/muster" logs --state-dir "$dir/state" >"$dir/$run.proofs"
	echo "| $run | $took s | $(grep -cE '(ok|FAIL) *	[a-z]' "$dir/$run.proofs") |"
done
