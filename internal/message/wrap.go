package message

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const (
	// usualWidth is what lines are wrapped to, and maxWidth the most that commitlint takes.
	usualWidth = 72
	maxWidth   = 100
	// cutWidth is what a line is cut to. Commitlint reads a long log in pieces, and counts
	// a character that is split between two as several.
	cutWidth = maxWidth - 4
)

// width counts as JavaScript does.
func width(text string) int { return len(utf16.Encode([]rune(text))) }

// head returns the longest start of text that is no wider than limit.
func head(text string, limit int) string {
	for i, r := range text {
		limit -= utf16.RuneLen(r)
		if limit < 0 {
			return text[:i]
		}
	}
	return text
}

// clip shortens a subject, between two words if that leaves most of it.
func clip(subject string, limit int) string {
	if width(subject) <= limit {
		return subject
	}
	start := head(subject, min(limit, cutWidth)-1)
	if i := strings.LastIndexByte(start, ' '); i > len(start)*2/3 {
		start = start[:i]
	}
	return strings.TrimRight(start, " ,;") + "…"
}

var (
	// margin matches a line's indent, and its bullet.
	margin = regexp.MustCompile(`^[ \t]{0,8}([-*] +|\d{1,2}\. +)?`)
	link   = regexp.MustCompile(`^\W*https?://\S`)
)

// wrap breaks the lines of text that are wider than limit.
func wrap(text string, limit int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimRight(line, " \t")
		if width(line) <= limit {
			lines = append(lines, line)
			continue
		}
		lead := head(margin.FindString(line), 12)
		for _, piece := range fill(strings.Fields(line[len(lead):]), usualWidth-len(lead)) {
			// A word is broken only if it must be. Commitlint lets a link stay whole.
			for piece != "" {
				part := head(piece, cutWidth-len(lead))
				if link.MatchString(piece) {
					part = piece
				}
				lines = append(lines, lead+part)
				piece = piece[len(part):]
				lead = strings.Repeat(" ", len(lead))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// fill joins words into lines. Only a line of one word is wider than limit.
func fill(words []string, limit int) (lines []string) {
	for _, word := range words {
		if last := len(lines) - 1; last >= 0 && width(lines[last])+1+width(word) <= limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// fold continues a trailer that is too wide on lines that start with a space, which git
// unfolds to one space each. A value that this would alter becomes quoted pieces, to be joined.
func fold(key, value string) string {
	if line := key + ": " + value; width(line) <= maxWidth {
		return line
	}
	room := cutWidth - len(key+": ")
	lines := fill(strings.Fields(value), room)
	fits := strings.Join(lines, " ") == value
	for _, line := range lines {
		fits = fits && width(line) <= room
	}
	if !fits {
		lines = quotedPieces(value, room)
	}
	return key + ": " + strings.Join(lines, "\n ")
}

func quotedPieces(value string, room int) (pieces []string) {
	for value != "" {
		piece := head(value, room)
		for width(strconv.Quote(piece)) > room {
			piece = head(piece, width(piece)-1)
		}
		pieces = append(pieces, strconv.Quote(piece))
		value = value[len(piece):]
	}
	return pieces
}
