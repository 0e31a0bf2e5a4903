// Package model is the one interface to language models. It links no vendor's
// SDK: the adapters are in its subpackages, and model/providers ties them together.
//
// A [Provider] answers a [Request], with one try. A [Source] makes the provider
// for an owner and a model, and is asked at each try, so that a key can change
// during a run. A [Client] adds what all providers share: retries, and paying
// from a budget.
//
// # Paying
//
// What a request costs is known only afterwards, and many run at once. So each
// try first reserves its worst case from a [Meter], and settles when it ends. The
// worst case is a bound, not an estimate: a token is at least one byte, and every
// request has a limit on its output. A try is settled at the usage that the
// provider reports, at zero if it is known not to be billed, and otherwise in
// full. A reservation that a crash leaves open is spent in full too. Every doubt
// thus counts against the budget, which is why spending cannot pass it.
//
// # Retrying
//
// An adapter does not retry, since each try must be paid for. It describes what
// went wrong in an [Error], and the client decides. A rate limit is about the
// endpoint and not the request, so it pauses all of a client's requests to that
// endpoint, and then lets them go in turn.
//
// When the client gives up, the error says what a caller can do next:
// [ErrUnavailable] calls for another model, [ErrContext] for a shorter request,
// and [ErrBudget] for more money.
package model
