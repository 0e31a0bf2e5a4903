package spec

import "strings"

// ItemVariable is the one way by which a unit's item reaches its commands.
const ItemVariable = "MUSTER_ITEM"

// Item is the file, folder or other text that a unit is about. Most have none.
type Item string

// Env returns the variable for a job, if there is an item.
func (i Item) Env() []string {
	if i == "" {
		return nil
	}
	return []string{ItemVariable + "=" + string(i)}
}

// Reading returns a command with the item assigned before it, so that whoever reads
// commands without running them can tell which script `cd "$MUSTER_ITEM" && make` runs.
// It is never run.
func (i Item) Reading(command string) string {
	if i == "" || !strings.Contains(command, ItemVariable) {
		return command
	}
	return ItemVariable + "='" + strings.ReplaceAll(string(i), "'", `'\''`) + "'\n" + command
}

// ProofReadings returns the [Item.Reading] of each of the unit's proofs.
func (u *Unit) ProofReadings() []string {
	if u.Item == "" {
		return u.Proofs
	}
	readings := make([]string, len(u.Proofs))
	for i, command := range u.Proofs {
		readings[i] = u.Item.Reading(command)
	}
	return readings
}

// SameCommand reports whether two units run the same command on the same item.
func (u *Unit) SameCommand(other *Unit) bool {
	return u.Command == other.Command && u.Item == other.Item
}
