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
	echo "bash: $name: command not found" >&2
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

	local version os arch host_os host_arch flags
	{
		read -r version
		read -r os
		read -r arch
		read -r host_os
		read -r host_arch
		read -r flags
	} < <("$real" env GOVERSION GOOS GOARCH GOHOSTOS GOHOSTARCH GOFLAGS 2>/dev/null)
	# Before 1.20, a test binary does not mark its lines. One for another machine
	# has a program of its own to run it.
	local plain=
	[[ $version == go1.1?.* || $version == go1.1? || $os/$arch != "$host_os/$host_arch" ]] && plain=1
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
	local arg command= talking=() own=1 quiet= all=--no-fail-fast report status
	for arg; do
		[ "$arg" != -- ] || own=
		case $own$arg in
		1-q | 1--quiet) quiet=1 && continue ;;
		1--no-fail-fast) all= ;;
		1test | 1t) command=${command:-test} ;;
		1+* | 1--color | 1always | 1never | 1auto) ;;
		1--no-run | --list | 1--help | 1-h) command=other ;;
		-q | --quiet | --format*) command=other ;;
		1-*) ;;
		*) command=${command:-other} ;;
		esac
		talking+=("$arg")
	done
	[ "$command" = test ] || exec "$real" "$@"
	# A quiet run names no test, and any run stops at the first binary that fails.
	# That is changed only where nothing reads the output.
	local args=("$@")
	if is_shown; then
		args=()
		for arg in "${talking[@]}"; do
			args+=("$arg")
			if [ -n "$all" ] && [[ $arg == test || $arg == t ]]; then
				args+=("$all")
				all=
			fi
		done
	elif [ -n "$quiet" ]; then
		exec "$real" "$@"
	fi
	report=$(new_report cargo)
	[ ! /dev/fd/1 -ef /dev/fd/2 ] || printf '\026ordered\n' >"$report"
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

# The hooks are added here, since a script may set these variables as it likes.
case $name in
go) go_test "$@" ;;
cargo) cargo_test "$@" ;;
node) [[ $NODE_OPTIONS == *"$root/node.cjs"* ]] || export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }--require=\"$root/node.cjs\"" ;;
*) [[ :$PYTHONPATH: == *":$root/python:"* ]] || export PYTHONPATH=$root/python${PYTHONPATH:+:$PYTHONPATH} ;;
esac
exec "$real" "$@"
