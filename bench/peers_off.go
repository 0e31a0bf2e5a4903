//go:build nopeers

package main

import "context"

func durablePeers(context.Context, *bench, shape, int) ([]entrant, error) { return nil, nil }
