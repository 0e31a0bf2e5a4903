// Package council decides whether a plan may run, and whether a change may
// land. [Convene] puts a [Pack] to every [Member] at once, each unaware of the
// others. [Rules] always sits and can only veto; GO needs a majority of the
// other seats, if there are any. A seat that fails, times out or answers with
// anything but a vote has not said GO. The text of a local unit reaches only
// local seats.
package council
