package broker

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strings"

	"github.com/muster/muster/workspace/internal/hosted"
)

const (
	minTokenLen = 16
	maxQueryLen = 4 << 10
)

// problem is the body of every refusal.
type problem struct {
	Error string `json:"error"`
}

// NewHandler serves a vault, read-only, to callers that have the service token.
// The token opens every owner's secrets. Plain HTTP is answered only on loopback.
// log, which may be nil, gets one line a request and never a secret.
func NewHandler(v *Vault, token string, log *slog.Logger) (http.Handler, error) {
	token, err := checkToken(token)
	if err != nil {
		return nil, err
	}
	if len(token) < minTokenLen {
		return nil, fmt.Errorf("the broker's service token must have at least %d characters: make one with `openssl rand -hex 32`", minTokenLen)
	}
	h := &handler{vault: v, token: sha256.Sum256([]byte("Bearer " + token)), log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	h.routes.Handle("GET /v1/project", h.lookup(projectItems))
	h.routes.Handle("GET /v1/credential", h.lookup(credentialItems))
	h.routes.Handle("GET /v1/key", h.lookup(keyItems))
	return h, nil
}

func checkToken(token string) (string, error) {
	token = strings.TrimSpace(token)
	return token, checkLine("broker's service token", token)
}

type handler struct {
	vault  *Vault
	token  [sha256.Size]byte
	log    *slog.Logger
	routes http.ServeMux
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json")
	peer, _, err := net.SplitHostPort(r.RemoteAddr)
	overNetwork := err == nil && !hosted.Loopback(peer) // a Unix socket has no host and port
	given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	switch {
	case r.TLS == nil && overNetwork:
		h.refuse(w, r, http.StatusForbidden, "plain HTTP is for loopback only: use https")
	case subtle.ConstantTimeCompare(given[:], h.token[:]) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		h.refuse(w, r, http.StatusUnauthorized, "the service token is wrong")
	case len(r.URL.RawQuery) > maxQueryLen:
		h.refuse(w, r, http.StatusRequestURITooLong, "the query is too long")
	default:
		h.routes.ServeHTTP(w, r)
	}
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, status int, why string) {
	h.log.WarnContext(r.Context(), "refused", "peer", r.RemoteAddr, "status", status, "why", why)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(problem{why})
}

// lookup answers with the first item that the vault has, of those that a request may mean.
func (h *handler) lookup(candidates func(*http.Request) ([]Item, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		items, err := candidates(r)
		if err != nil {
			h.refuse(w, r, http.StatusBadRequest, err.Error())
			return
		}
		switch value, err := h.vault.first(items); {
		case errors.Is(err, ErrNotFound):
			h.refuse(w, r, http.StatusNotFound, err.Error())
		case err != nil:
			h.log.ErrorContext(r.Context(), "the vault cannot be read", "error", err)
			h.refuse(w, r, http.StatusInternalServerError, "the vault cannot be read: see the broker's log")
		default:
			h.log.InfoContext(r.Context(), "served", "peer", r.RemoteAddr, "kind", items[0].Kind, "owner", items[0].Owner, "name", items[0].Name)
			_, _ = w.Write(value)
		}
	}
}

func projectItems(r *http.Request) ([]Item, error) {
	return []Item{{Kind: KindProject, Name: r.URL.Query().Get("id")}}, nil
}

// credentialItems goes from the repository up to its server.
func credentialItems(r *http.Request) (items []Item, err error) {
	query := r.URL.Query()
	scope, err := hosted.Locate(query.Get("url"))
	if err != nil {
		return nil, err
	}
	for {
		items = append(items, Item{KindCredential, query.Get("owner"), scope.String()})
		if scope.Path == "" {
			return items, nil
		}
		scope.Path = strings.TrimSuffix(path.Dir(scope.Path), "/")
	}
}

func keyItems(r *http.Request) (items []Item, err error) {
	query := r.URL.Query()
	for _, name := range query["name"] {
		items = append(items, Item{KindKey, query.Get("owner"), name})
	}
	if len(items) == 0 {
		return nil, errors.New("the request names no key")
	}
	return items, nil
}
