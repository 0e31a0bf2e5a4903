// Package agents makes an agent from its name on the command line, and finds
// the agent programs on a machine that work with no configuration. It links
// every kind of agent, which package agent alone does not.
package agents
