// Package pullrequest opens a run's pull request on GitHub, or its merge request
// on GitLab, as `muster run --pr` does.
// Call [Prepare] before the run, and [Publisher.Publish] after it.
// [Publisher.Review] turns its reviewers' comments into units for a later run,
// and [Publisher.Answer] tells them what came of each.
//
// Nothing of a pull request is recorded. The forge is asked each time, so no kill
// can lead to a second, or to a second answer.
package pullrequest
