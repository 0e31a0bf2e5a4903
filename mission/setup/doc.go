// Package setup makes a [mission.Config] as the command line does: it finds the
// models that have a key, an agent that is logged in, a council to match, git's
// credentials, the ledger, the webhook and the fleet.
//
// It links every vendor's SDK, PostgreSQL's driver and Temporal, which is why
// package mission leaves it out. Each option is a flag of `muster run`, and an
// error names it as that flag. Bad input matches [mission.ErrInvalid].
package setup
