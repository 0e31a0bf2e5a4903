package mission

import "github.com/muster/muster/ledger"

// RunDir returns the folder of a run in c.StateDir, which is its [Report.Dir],
// whether or not it exists. A tool may keep files of its own there.
func (c Config) RunDir(run string) (string, error) {
	if err := ledger.CheckName(run); err != nil {
		return "", invalid("%w: %w", ErrUnknownRun, err)
	}
	c, err := c.withStores()
	if err != nil {
		return "", err
	}
	return string(c.layout().Run(run)), nil
}
