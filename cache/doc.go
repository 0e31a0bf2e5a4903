// Package cache names results by what produced them, and keeps them.
//
// [Key] gives the same key for the same prompt and options on every machine,
// and refuses a value that could share its key with a different one. A [Store]
// keeps bytes under keys: [Dir] on disk, within a size limit, and [Memory] in
// the process. A cache may forget, so a damaged entry is a miss.
package cache
