// Package model is the one interface to language models. A [Provider] answers
// a [Request]; a [Source] makes providers; a [Client] adds the retry policy,
// the pause that a rate limit imposes on everyone, and metering against a
// budget. The package links no vendor's SDK: the adapters are in its
// subpackages, and model/providers ties them together.
package model
