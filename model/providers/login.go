package providers

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/muster/muster/tier"
)

// loginTimeout bounds the search for a credential, which may ask a server or run a program.
const loginTimeout = time.Minute

// credential is what one request is sent with.
type credential struct {
	// secret is the part that travels with a request, and so may come back in an error.
	secret string
	// id tells two credentials with no such part apart.
	id string
	// sign, if set, authorizes a finished request. An API key needs none.
	sign func(*http.Request) error
}

// login gives the current credential of one cloud, and renews it in time.
type login func(context.Context, tier.Model) (credential, error)

// clouds say how to find each one's usual login, and how to make one.
var clouds = map[string]struct {
	find   func(context.Context, tier.Model) (login, error)
	advice string
}{
	tier.Bedrock: {awsLogin, "run `aws login` or `aws sso login`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK"},
	tier.Vertex:  {googleLogin, "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS"},
	tier.Azure:   {azureLogin, "run `az login`, or set the resource's key"},
}

// logins are this machine's. Each is looked for when a model first needs it,
// and anew after it has failed, so that logging in again takes effect.
type logins struct {
	mu    sync.Mutex
	found map[string]login
}

func (l *logins) credential(ctx context.Context, m tier.Model) (c credential, err error) {
	// Held throughout, so that workers who start together log in once.
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	current := l.found[m.Cloud]
	if current == nil {
		current, err = clouds[m.Cloud].find(ctx, m)
	}
	if err == nil {
		c, err = current(ctx, m)
	}
	if err != nil {
		delete(l.found, m.Cloud)
		return c, fmt.Errorf("there is no login to %s (%w); %s", m.Cloud, err, clouds[m.Cloud].advice)
	}
	l.found[m.Cloud] = current
	return c, nil
}

// signing replaces what an adapter made of the secret, which it takes for an API key.
type signing struct {
	sign func(*http.Request) error
	next http.RoundTripper
}

func (s signing) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Del("Authorization")
	req.Header.Del("X-Api-Key")
	if err := s.sign(req); err != nil {
		return nil, err
	}
	return s.next.RoundTrip(req)
}
