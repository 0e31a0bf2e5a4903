#!/usr/bin/env bash
# Runs a Go test binary for go test -exec. The report gets a line for each test,
# and go test gets what the binary would have printed anyway.
set +eux +o pipefail
root=${0%/*}
. "$root/report.sh"
forget_hooks
report=$(new_report go)
printf '%s\n' "$PWD" >"$report"

binary=$1
shift
verbose=
for arg; do
	case $arg in
	-test.v=false) verbose=refused ;;
	-test.v | -test.v=*) verbose=asked ;;
	esac
done
if [ -n "$verbose" ]; then
	exec 8> >(exec tee -a "$report")
else
	set -- -test.v=test2json "$@"
	exec 8> >(tee -a "$report" | LC_ALL=C awk -f "$root/gotest.awk")
fi
reader=$!
{ "$binary" "$@" >&8 2>&8 8>&-; } 2>/dev/null
status=$?
exec 8>&-
drain "$reader"
printf '\n\026exit %d\n' $status >>"$report"
[ $status != 137 ] || kill -KILL $$ # go test then says "signal: killed"
exit $status
