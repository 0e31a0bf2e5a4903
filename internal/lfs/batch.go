package lfs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	mediaType = "application/vnd.git-lfs+json"
	// batchSize is what git-lfs asks about at once, and so what every server accepts.
	batchSize    = 100
	maxReplySize = 16 << 20
	maxTries     = 3
)

type batchRequest struct {
	Operation string    `json:"operation"`
	Transfers []string  `json:"transfers"`
	Ref       *batchRef `json:"ref,omitempty"`
	Objects   []Pointer `json:"objects"`
}

type batchRef struct {
	Name string `json:"name"`
}

type batchReply struct {
	Transfer string   `json:"transfer"`
	Objects  []answer `json:"objects"`
}

// answer is what the server says of one object.
type answer struct {
	OID           string `json:"oid"`
	Authenticated bool   `json:"authenticated"`
	Actions       struct {
		Download *action `json:"download"`
		Upload   *action `json:"upload"`
		Verify   *action `json:"verify"`
	} `json:"actions"`
	Error *struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// action is a request that the server tells the client to make.
type action struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header"`
}

// Download copies to a folder the objects of files that it lacks.
func (c *Client) Download(ctx context.Context, to Folder, files []File) error {
	return c.transfer(ctx, batchRequest{Operation: "download"}, to.Lacking(files), func(ctx context.Context, file File, a answer) error {
		if a.Actions.Download == nil {
			return file.bad("is not offered by %s", c.URL)
		}
		return c.act(ctx, request{method: http.MethodGet, action: *a.Actions.Download, authenticated: a.Authenticated}, func(body io.Reader) error {
			return to.receive(ctx, file, body, c.URL.String())
		})
	})
}

// Upload sends the objects of files that the server lacks; the folder need not
// have the others. They are for a push to ref, by which some servers give the right to write.
func (c *Client) Upload(ctx context.Context, from Folder, ref string, files []File) error {
	return c.transfer(ctx, batchRequest{Operation: "upload", Ref: &batchRef{ref}}, distinct(files), func(ctx context.Context, file File, a answer) error {
		if a.Actions.Upload == nil {
			return nil
		}
		// Not every server checks what it is sent.
		if err := from.Read(ctx, io.Discard, file); err != nil {
			return err
		}
		put := request{
			method: http.MethodPut, action: *a.Actions.Upload, authenticated: a.Authenticated,
			contentType: "application/octet-stream", size: file.Size, body: func() (io.ReadCloser, error) { return from.open(file) },
		}
		if err := c.act(ctx, put, nil); err != nil || a.Actions.Verify == nil {
			return err
		}
		verify := post(*a.Actions.Verify, file.Pointer)
		verify.authenticated = a.Authenticated
		return c.act(ctx, verify, nil)
	})
}

func post[T batchRequest | Pointer](to action, value T) request {
	data, _ := json.Marshal(value) // of strings and numbers
	return request{
		method: http.MethodPost, action: to, contentType: mediaType, size: int64(len(data)),
		body: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// mover does for one file what the server answered.
type mover func(context.Context, File, answer) error

// transfer asks again after a passing failure. It also does after a refusal that
// comes once some objects have moved, since the links of an answer expire.
func (c *Client) transfer(ctx context.Context, req batchRequest, files []File, move mover) error {
	defer c.closeIdle()
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval = 200 * time.Millisecond
	for left := range slices.Chunk(files, batchSize) {
		_, err := backoff.Retry(ctx, func() (none struct{}, err error) {
			for before := len(left) + 1; len(left) > 0 && len(left) < before && !errors.Is(err, ErrObject); {
				before = len(left)
				left, err = c.round(ctx, req, left, move)
			}
			if e, ok := errors.AsType[*ServerError](err); ok && e.Passing() {
				return none, err
			}
			return none, backoff.Permanent(err)
		}, backoff.WithBackOff(pause), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0))
		if err != nil {
			return err
		}
	}
	return nil
}

// round makes one batch request, and returns the files that it did not move.
func (c *Client) round(ctx context.Context, req batchRequest, files []File, move mover) (left []File, err error) {
	answers, err := c.batch(ctx, req, files)
	if err != nil {
		return files, err
	}
	var mu sync.Mutex
	moved := map[Pointer]bool{}
	err = each(ctx, files, func(ctx context.Context, file File) error {
		a, answered := answers[file.OID]
		switch {
		case !answered:
			return &ServerError{Server: c.URL.Host, Status: http.StatusOK, Said: fmt.Sprintf("its reply leaves out %q", file.Path)}
		case a.Error != nil && (a.Error.Code == http.StatusNotFound || a.Error.Code == http.StatusGone):
			return file.bad("is not on %s", c.URL)
		case a.Error != nil:
			return &ServerError{Server: c.URL.Host, Status: a.Error.Code, Said: fmt.Sprintf("%q: %s", file.Path, c.quote(a.Error.Message))}
		}
		err := move(ctx, file, a)
		if e, ok := errors.AsType[*ServerError](err); ok && e.Status == http.StatusNotFound && req.Operation == "download" {
			return file.bad("is not on %s", e.Server)
		}
		mu.Lock()
		defer mu.Unlock()
		moved[file.Pointer] = err == nil
		return err
	})
	return slices.DeleteFunc(slices.Clone(files), func(f File) bool { return moved[f.Pointer] }), err
}

// batch returns the server's answers by OID.
func (c *Client) batch(ctx context.Context, req batchRequest, files []File) (map[string]answer, error) {
	req.Transfers = []string{"basic"}
	for _, file := range files {
		req.Objects = append(req.Objects, file.Pointer)
	}
	var reply batchReply
	ask := func() error {
		return c.act(ctx, post(action{Href: c.URL.JoinPath("objects", "batch").String()}, req), func(body io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(body, maxReplySize))
			if err == nil && (json.Unmarshal(data, &reply) != nil || reply.Transfer != "" && reply.Transfer != "basic") {
				return &ServerError{Server: c.URL.Host, Status: http.StatusOK, Said: "its reply is not one of Git LFS's basic transfer"}
			}
			return err
		})
	}
	err := ask()
	if e, ok := errors.AsType[*ServerError](err); ok && e.Status == http.StatusUnauthorized && c.Login == (Login{}) && c.AskLogin != nil {
		c.Login = c.AskLogin(ctx)
		if c.Login != (Login{}) {
			err = ask()
		}
	}
	answers := map[string]answer{}
	for _, a := range reply.Objects {
		answers[a.OID] = a
	}
	return answers, err
}
