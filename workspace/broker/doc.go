// Package broker keeps owners' git credentials and model keys on one service,
// so that the machines that run missions store none.
//
// The service is [NewHandler] over a [Vault], a file in which each secret has a
// data key of its own, wrapped by a master key. The engine has only a [Client]
// and a service token. The client finds a project's remote, and is both a
// [workspace.CredentialSource] and a model.Keys.
package broker
