// Package gitlab keeps merge requests on gitlab.com or on a server of your own.
// Its [Repo] is a [forge.Repo].
//
// GitLab runs a line of a description or a comment that starts with "/" as a quick
// action, such as /merge. No text that is posted from here has such a line.
package gitlab
