// Package planner has an agent write a YAML plan for a goal, and sends the plan
// back until it compiles, satisfies the council's rules and passes its baseline.
package planner
