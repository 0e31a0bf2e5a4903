#!/usr/bin/env bash
# Stands on PATH under the name of each program through which a runner starts,
# and runs the real one so that it leaves a report. See doc.go.
set +eux +o pipefail
name=${0##*/}
bin=${0%/*}
root=${bin%/*}
. "$root/report.sh"

others=$(without : "$PATH" "$bin")
real=$(PATH=$others type -P "$name") || {
	echo "$name: command not found" >&2
	exit 127
}
# A version manager's own shim may have handed the call back.
[ "$MUSTER_SHIM" != "$$ $name" ] || PATH=$others
export MUSTER_SHIM="$$ $name"

go_test() {
	local before=() arg
	while [ $# -gt 0 ]; do
		case $1 in
		-C) before+=("$1" "$2") && shift ;;
		-C=*) before+=("$1") ;;
		test) [[ " ${before[*]} " != *" test "* ]] && before+=("$1") || break ;;
		*) break ;;
		esac
		shift || break
	done
	[[ " ${before[*]} " == *" test "* ]] || exec "$real" "${before[@]}" "$@"

	local version host target flags
	{
		read -r version
		read -r host
		read -r target
		read -r flags
	} < <("$real" env GOVERSION GOHOSTOS GOOS GOFLAGS 2>/dev/null)
	local plain=
	[[ $version == go1.1?.* || $version == go1.1? || $host != "$target" ]] && plain=1
	set -f
	for arg in "$@" $flags; do
		arg=${arg/#--/-}
		arg=${arg/#-test./-}
		case ${arg%%=*} in -exec | -c | -n | -x | -h | -help | -list | -bench | -fuzz) plain=1 ;; esac
	done
	if [ -n "$plain" ]; then
		: >"$(new_report go-unwatched)"
		exec "$real" "${before[@]}" "$@"
	fi
	copying "$(new_report go-command)" "$real" "${before[@]}" -exec "'$root/gotest.sh'" "$@"
	exit $?
}

cargo_test() {
	local arg command= args=() quiet= report status
	for arg; do
		case $arg in
		-q | --quiet) quiet=1 && continue ;;
		test | t) command=${command:-test} ;;
		build | run | r | check | clippy | bench | nextest | help | fmt | add | new | install) command=${command:-other} ;;
		--no-run | --list | --help | -h) command=other ;;
		esac
		args+=("$arg")
	done
	[ "$command" = test ] || exec "$real" "$@"
	# A quiet run names no test, so it is made to talk only where nothing reads it.
	if [ -n "$quiet" ] && ! is_shown; then
		exec "$real" "$@"
	fi
	report=$(new_report cargo)
	(
		forget_hooks
		copying "$report" "$real" "${args[@]}"
	)
	status=$?
	# Cargo names a test binary but not its crate. The list of its sources does.
	local manifest=() previous=
	for arg; do
		[[ $arg != --manifest-path=* ]] || manifest=("$arg")
		[ "$previous" != --manifest-path ] || manifest=(--manifest-path "$arg")
		previous=$arg
	done
	{
		printf '\n\026workspace %s\n' "$("$real" locate-project --workspace --message-format plain "${manifest[@]}")"
		sed -n 's/^.*  Running.* (\(.*\))$/\1/p' "$report" | while IFS= read -r binary; do
			printf '\026sources %s\n' "$(head -n 1 "$binary.d")"
		done
	} >>"$report" 2>/dev/null
	exit $status
}

# A script that sets one of these variables has dropped the hook from it.
case $name in
go) go_test "$@" ;;
cargo) cargo_test "$@" ;;
node) [[ $NODE_OPTIONS == *"$root/node.cjs"* ]] || export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require=\"$root/node.cjs\"" ;;
*) [[ :$PYTHONPATH: == *":$root/python:"* ]] || export PYTHONPATH=$root/python${PYTHONPATH:+:$PYTHONPATH} ;;
esac
exec "$real" "$@"
