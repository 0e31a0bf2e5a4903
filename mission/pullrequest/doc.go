// Package pullrequest opens a run's pull request on GitHub, as `muster run --pr`
// does. Call [Prepare] before the run, and [Publisher.Publish] after it.
//
// Nothing of a pull request is recorded. GitHub is asked each time, so no kill
// can lead to a second.
package pullrequest
