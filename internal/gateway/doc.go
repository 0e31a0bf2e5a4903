// Package gateway stands between an agent program and a model's API, on
// loopback. It speaks Anthropic Messages and OpenAI Responses.
//
// A program such as Claude Code makes its own requests, and runs commands that
// a model chose. Given the real key, it could leak it or spend without limit. So
// it is given a gateway's address and a throwaway key, which opens that one
// gateway until its task ends. The real key is added on the way out, and is taken
// out of what comes back.
//
// # A request
//
// Each is admitted first (admit.go). A budget can be held only if the worst cost
// is known beforehand, so the gateway caps the output, and refuses what has no
// bound: a model that was not listed, a tool that the provider runs, content whose
// tokens its bytes do not limit. A PDF is replaced by a note.
//
// Each try then reserves that worst cost from the meter, and relays the reply as
// it arrives (exchange.go), reading the usage on the way (usage.go). It is
// settled at that usage; at zero if the request was never sent or was refused;
// and otherwise in full, since a reply that broke off may have been billed.
//
// # Failures
//
// Until the program has had a status, a failure is retried by the policy of
// [model.Client], and the program sees only a wait. A complaint about the
// request itself is passed on, as the program may mend it. When the budget is
// spent or the model is down, [Config.Stop] is called, so that the task ends with
// the true cause and not with whatever the program makes of an HTTP error.
package gateway
