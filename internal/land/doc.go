// Package land keeps a run's tip: a line of commits on the base, one for each
// unit. It lands the patches that wait together as one batch, checks the whole
// line, finds the commit that broke a proof, and rewinds past it.
//
// A landing is provisional until a full check has passed on it or on a later
// commit. The line never rewinds past a full check. Every change of the line is
// one record, written before anyone can see the change, so a crash leaves
// either the old line or the new one.
package land
