package githubtest

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v88/github"
)

// The ids of the App, and of its installation on the repository.
const (
	AppID        = 7
	Installation = 42
)

// Scopes returns the JSON of each request that the App made for a token.
func (s *Server) Scopes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.scopes)
}

func (s *Server) isApp(bearer string) bool {
	if s.cfg.AppKey == nil {
		return false
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(bearer, &claims, func(*jwt.Token) (any, error) { return s.cfg.AppKey, nil })
	return err == nil && claims.Issuer == fmt.Sprint(AppID)
}

func (s *Server) installation(*http.Request, []byte) answer {
	return ok(gh.Installation{ID: new(int64(Installation))})
}

func (s *Server) accessToken(_ *http.Request, body []byte) answer {
	s.scopes = append(s.scopes, string(body))
	return answer{status: http.StatusCreated, body: gh.InstallationToken{Token: &s.cfg.Token}}
}
