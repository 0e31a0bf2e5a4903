package agent

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// limitEnd matches Codex's "try again at Jan 9th, 2027 3:05 PM" and Claude Code's
// "resets Jan 9, 3pm (Asia/Tokyo)". Both leave out the date if it is near.
var limitEnd = regexp.MustCompile(`(?i)(?:try again at|resets?(?: at)?) (?:([a-z]{3} \d\d?)(?:st|nd|rd|th)?(?:,? (\d{4}))?(?:,| at)? )?` +
	`(\d\d?)(:\d\d)? ?([ap]m)(?: \(([\w/+-]+)\))?`)

// endOfLimit returns the time that a program's message names, or zero. One with
// no zone is in that of now.
func endOfLimit(message string, now time.Time) time.Time {
	found := limitEnd.FindStringSubmatch(message)
	if found == nil {
		return time.Time{}
	}
	day, year, hour, minute, half, zoneName := found[1], found[2], found[3], found[4], found[5], found[6]
	if zoneName != "" {
		zone, err := time.LoadLocation(zoneName)
		if err != nil {
			return time.Time{}
		}
		now = now.In(zone)
	}
	written := cmp.Or(day, now.Format("Jan 2")) + " " + cmp.Or(year, now.Format("2006")) + " " + hour + cmp.Or(minute, ":00") + strings.ToUpper(half)
	end, err := time.ParseInLocation("Jan 2 2006 3:04PM", written, now.Location())
	if err != nil {
		return time.Time{}
	}
	// The seconds were cut off.
	end = end.Add(time.Minute)
	switch {
	case end.After(now.Add(-time.Hour)), year != "":
		// One that has only just passed is not tomorrow's, or next year's.
		return end
	case day == "":
		return end.AddDate(0, 0, 1)
	}
	return end.AddDate(1, 0, 0)
}
