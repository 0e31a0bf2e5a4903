# Runs a call that selects tests by name. If the call passes, it leaves a report
# with the names of the reports from before and after it, and the call's words.
set +eux +o pipefail
reports=${0%/*}/reports
before=("$reports"/*)
(unset MUSTER_SELECT && "$@") || exit
after=("$reports"/*)
{
	printf '%s ' "${before[@]##*/}"
	printf '\0'
	printf '%s ' "${after[@]##*/}"
	printf '\0%s' "$@"
} >"$reports/selection.$$.$RANDOM"
