package main

import (
	"context"
	"fmt"
	"os/exec"
)

// shape is a workload of no-op steps that every durable peer can run.
type shape int

const (
	inChain shape = iota
	allAtOnce
	lastOfChain // the time to resume a chain that stopped before its last step
)

// The durable peers.
const (
	dbosName      = "DBOS"
	dbosFullName  = "DBOS, synced"
	workflowsName = "go-workflows"
	temporalName  = "Temporal"
)

var durableNames = []string{dbosName, dbosFullName, workflowsName, temporalName}

// program finds a peer that is a program.
func program(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%w; install it, or pass -peers=false", err)
	}
	return path, nil
}

// command runs a program in dir, and returns its output.
func command(ctx context.Context, dir, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}
