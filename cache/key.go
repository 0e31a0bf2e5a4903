package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/gowebpki/jcs"
)

// ErrLossy means that canonical JSON would lose part of a value, so that two
// different values could get one key.
var ErrLossy = errors.New("cannot be part of a cache key")

// Key returns the hex SHA-256 of the RFC 8785 form of
// {"prompt": prompt, "opts": opts}, with opts as [json.Marshal] encodes it.
//
// It fails with [ErrLossy], naming the place, for an unexported field, two
// fields with one JSON name, invalid UTF-8, an integer past 2^53, and anything
// that JSON cannot hold. A field tagged `json:"-"` is left out on purpose.
func Key(prompt string, opts any) (string, error) {
	input := struct {
		Prompt string `json:"prompt"`
		Opts   any    `json:"opts"`
	}{prompt, opts}
	// Marshal goes first because it stops at a cycle.
	plain, err := json.Marshal(input)
	if err != nil {
		return "", fmt.Errorf("opts %w: %w", ErrLossy, err)
	}
	if lost := findLoss(reflect.ValueOf(input)); lost != nil {
		return "", fmt.Errorf("%s %w: %s", lost.path[1:], ErrLossy, lost.why)
	}
	canonical, err := jcs.Transform(plain)
	if err != nil {
		return "", fmt.Errorf("opts %w: %w", ErrLossy, err)
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:]), nil
}
