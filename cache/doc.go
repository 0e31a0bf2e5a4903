// Package cache names results by what produced them, and keeps them.
//
// # Keys
//
// A wrong hit is far worse than a miss: it passes off one question's answer as
// another's. So [Key] must give one key for the same prompt and options on every
// machine, and never for different ones.
//
// The first comes from hashing canonical JSON (RFC 8785), in which the order of
// fields and the spelling of numbers are fixed. The second does not, because
// JSON drops things in silence: an unexported field, a byte that is not UTF-8,
// the last digits of a large integer. Two values that differ only there would
// share a key. So Key walks the value as package encoding/json does, and refuses
// one that would lose anything, with [ErrLossy].
//
// # Stores
//
// A [Store] keeps bytes under keys: [Dir] on disk, within a size limit, and
// [Memory] in the process. A cache may forget, and [DirStore] relies on that. It
// syncs nothing, and each entry has a checksum that covers its key, so one that a
// crash damaged is a miss. Readers take no lock, since an entry is put in place
// whole. Writers, in any process, take turns, and remove the entries that were
// used longest ago when the limit is reached.
package cache
