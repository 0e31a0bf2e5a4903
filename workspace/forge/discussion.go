package forge

import "errors"

// ErrNotOpen means that a branch has no pull request, or only a closed or merged one.
var ErrNotOpen = errors.New("there is no open pull request")

// Discussion is what people have said on a pull request.
type Discussion struct {
	// URL is the pull request's.
	URL string
	// Threads of one kind are oldest first.
	Threads []Thread
}

// ThreadKind is where on a pull request a thread is.
type ThreadKind string

// The kinds.
const (
	// OnCode is a thread on a file, or on some of its lines.
	OnCode ThreadKind = "code"
	// ChangeRequest is the text of a review that requests changes, or a thread
	// on the whole that can be resolved.
	ChangeRequest ThreadKind = "change_request"
	// Remark is a comment in the conversation, or the text of any other review.
	Remark ThreadKind = "remark"
)

// Thread is one matter that was raised.
type Thread struct {
	ID   string
	Kind ThreadKind
	// Resolved is also set for a review that was dismissed, and for a request
	// for changes whose author has approved since.
	Resolved bool
	// Path and the rest place a thread on code. Line is 0 for a whole file, and
	// StartLine is 0 for a single line.
	Path            string
	StartLine, Line int
	// Outdated means that the code has changed, and the lines are those it had.
	Outdated bool
	// Hunk is the diff that the reviewer saw, up to Line, where the forge gives it.
	Hunk string
	// Comments has at least one, oldest first.
	Comments []Comment

	// Number is the pull request's, and ReplyTo is the forge's own name for where a reply goes.
	Number  int
	ReplyTo string
}

// Comment is what someone wrote.
type Comment struct {
	ID, URL string
	// Author is a login, and is empty if the account was deleted.
	Author, Body string
	// Own means that its author is whoever the token belongs to.
	Own bool
	// Doubt is empty only if it is published, and a person who can write to the
	// repository now wrote it, and such a person made its last edit.
	Doubt Doubt
}

// Doubt is why a comment is not the word of a person with write access. It is fit to show.
type Doubt string

// The doubts.
const (
	NoWriteAccess  Doubt = "its author cannot write to the repository"
	NotAPerson     Doubt = "its author is not a person"
	DeletedAuthor  Doubt = "its author's account was deleted"
	EditedByOthers Doubt = "it was edited by someone who is not a person with write access"
	Hidden         Doubt = "it was hidden"
	Internal       Doubt = "it is an internal note, which an answer could disclose"
	Unsubmitted    Doubt = "its review is not submitted yet"
)
