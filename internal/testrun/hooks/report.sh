# What shim.sh and gotest.sh share. Both set $root to the folder of this file.

# new_report prints the name of a new report of a kind.
new_report() { mktemp "$root/reports/$1.XXXXXXXX"; }

# without prints a list less one of its items: without SEPARATOR LIST ITEM.
without() {
	local list=$1$2$1
	list=${list//"$1$3$1"/$1}
	list=${list#"$1"}
	printf %s "${list%"$1"}"
}

# forget_hooks gives tests the environment that they would have had. The tests
# of a runner that one of them starts are not the proof's.
forget_hooks() {
	PATH=$(without : "$PATH" "$root/bin")
	PYTHONPATH=$(without : "$PYTHONPATH" "$root/python")
	NODE_OPTIONS=$(without ' ' "$NODE_OPTIONS" "--require=\"$root/node.cjs\"")
	[ -n "$PYTHONPATH" ] || unset PYTHONPATH
	[ -n "$NODE_OPTIONS" ] || unset NODE_OPTIONS
	unset MUSTER_SHIM MUSTER_SELECT
}

# is_shown succeeds if output goes straight to the log, where no proof reads it.
is_shown() { { [ "$(ls -iL /dev/fd/8)" = "$(cat "$root/shown")" ]; } 8>&1 2>/dev/null; }

# drain waits for a process that reads a pipe, but not for long: something that
# a test left running may hold the pipe open.
drain() {
	local i
	for ((i = 0; i < 500; i++)); do
		kill -0 "$1" 2>/dev/null || return 0
		sleep 0.01
	done
}

# copying runs a command, and adds its output to a file: copying FILE COMMAND...
copying() {
	local file=$1 out err status
	shift
	exec 8> >(exec tee -a "$file")
	out=$!
	if [ /dev/fd/1 -ef /dev/fd/2 ]; then
		exec 9>&8
	else
		exec 9> >(exec tee -a "$file" >&2 8>&-)
		err=$!
	fi
	{ "$@" >&8 2>&9 8>&- 9>&-; } 2>/dev/null
	status=$?
	exec 8>&- 9>&-
	drain "$out"
	drain "${err:-$out}"
	return $status
}
