package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/ledger"
	"github.com/muster/muster/model"
	"github.com/muster/muster/tier"
	"github.com/muster/muster/workspace"
	"github.com/muster/muster/workspace/internal/hosted"
)

// ErrNotFound means that the vault has no such project, credential or key.
var ErrNotFound = errors.New("not in the vault")

// Project is a repository that missions run on, and whose credentials they use.
type Project struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
	URL   string `json:"url"`
	// DefaultBranch may be empty, for the one that the remote names.
	DefaultBranch string `json:"default_branch,omitempty"`
}

// Kind is what an [Item] holds.
type Kind string

// The kinds of item.
const (
	KindProject    Kind = "project"    // Name is its id, and Owner is empty
	KindCredential Kind = "credential" // Name is the URL that it covers
	KindKey        Kind = "key"        // Name is a variable such as ANTHROPIC_API_KEY
)

// Item names one thing in a vault. It holds no secret.
type Item struct {
	Kind  Kind   `json:"kind"`
	Owner string `json:"owner,omitempty"`
	Name  string `json:"name"`
}

func (it Item) String() string {
	if it.Kind == KindProject {
		return fmt.Sprintf("project %q", it.Name)
	}
	return fmt.Sprintf("%s %q of owner %q", it.Kind, it.Name, it.Owner)
}

func (it Item) compare(other Item) int {
	return cmp.Or(cmp.Compare(it.Kind, other.Kind), cmp.Compare(it.Owner, other.Owner), cmp.Compare(it.Name, other.Name))
}

// credential is a [workspace.Credential] as it is sealed and sent, secrets included.
type credential struct {
	Username   string `json:"username,omitempty"`
	Token      string `json:"token,omitempty"`
	SSHKey     string `json:"ssh_key,omitempty"`
	KnownHosts string `json:"known_hosts,omitempty"`
}

// modelKey is a model's key as it is sealed and sent.
type modelKey struct {
	Key string `json:"key"`
}

// maxSecret keeps every answer within what a client reads.
const maxSecret = 64 << 10

func checkLine(what, text string) error {
	if text == "" || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("the %s must be one line of text, and not empty", what)
	}
	return nil
}

// PutProject adds or replaces a project. A token typed into its URL is dropped.
func (v *Vault) PutProject(ctx context.Context, p Project) (err error) {
	if err := ledger.CheckName(p.ID); err != nil {
		return fmt.Errorf("project id: %w", err)
	}
	if err := checkLine("owner", p.Owner); err != nil {
		return err
	}
	if strings.HasPrefix(p.DefaultBranch, "-") || strings.ContainsFunc(p.DefaultBranch, func(r rune) bool { return r <= ' ' }) {
		return fmt.Errorf("%q is not the name of a branch", p.DefaultBranch)
	}
	p.URL, err = workspace.CleanURL(p.URL)
	if err != nil {
		return err
	}
	return put(ctx, v, Item{Kind: KindProject, Name: p.ID}, p)
}

// PutCredential adds or replaces an owner's credential for the repositories at
// or below a URL: one repository, an organisation, or a whole server. Where
// several cover a repository, the longest URL wins. An HTTPS URL needs a Token,
// and an SSH URL an SSHKey.
func (v *Vault) PutCredential(ctx context.Context, owner, url string, c workspace.Credential) error {
	if err := checkLine("owner", owner); err != nil {
		return err
	}
	scope, err := hosted.Locate(url)
	if err != nil {
		return err
	}
	sealed := credential{Username: c.Username, Token: strings.TrimSpace(c.Token), SSHKey: c.SSHKey, KnownHosts: c.KnownHosts}
	if scope.Scheme != "ssh" {
		err = checkLine("token", sealed.Token)
	} else if sealed.SSHKey == "" {
		err = errors.New("an SSH URL needs a private key")
	}
	if err != nil {
		return fmt.Errorf("the credential for %s: %w", scope, err)
	}
	return put(ctx, v, Item{KindCredential, owner, scope.String()}, sealed)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// PutKey adds or replaces an owner's model key. name is a provider ("anthropic",
// "openai" or "gemini"), or the variable that a model's key_env names.
func (v *Vault) PutKey(ctx context.Context, owner, name, key string) error {
	if usual := model.KeyVariables(tier.Model{Provider: name}); len(usual) > 0 {
		name = usual[0]
	}
	if !variableName.MatchString(name) {
		return errors.New("a key's name must be anthropic, openai, gemini, or the variable that a model's key_env names")
	}
	key = strings.TrimSpace(key)
	if err := cmp.Or(checkLine("owner", owner), checkLine("key", key)); err != nil {
		return err
	}
	return put(ctx, v, Item{KindKey, owner, name}, modelKey{key})
}

func put[T Project | credential | modelKey](ctx context.Context, v *Vault, it Item, value T) error {
	plain, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(plain) > maxSecret {
		return fmt.Errorf("the %s has %d bytes: the limit is %d", it, len(plain), maxSecret)
	}
	return v.update(ctx, func(s state) error {
		at, _ := s.search(it)
		return v.save(s.master, slices.Insert(s.without(it), at, seal(s.master, it, plain)))
	})
}

// Remove deletes an item that [Vault.Items] lists, or fails with [ErrNotFound].
func (v *Vault) Remove(ctx context.Context, it Item) error {
	return v.update(ctx, func(s state) error {
		if _, found := s.search(it); !found {
			return fmt.Errorf("the %s is %w", it, ErrNotFound)
		}
		return v.save(s.master, s.without(it))
	})
}

// Items lists what the vault holds, in order.
func (v *Vault) Items() ([]Item, error) {
	s, err := v.load()
	items := make([]Item, len(s.Items))
	for i, e := range s.Items {
		items[i] = e.Item
	}
	return items, err
}

func (s state) search(it Item) (at int, found bool) {
	return slices.BinarySearchFunc(s.Items, it, envelope.compare)
}

func (s state) without(it Item) []envelope {
	return slices.DeleteFunc(slices.Clone(s.Items), func(e envelope) bool { return e.Item == it })
}

// first returns the JSON of the first of these items that the vault has.
func (v *Vault) first(candidates []Item) ([]byte, error) {
	s, err := v.load()
	if err != nil {
		return nil, err
	}
	for _, it := range candidates {
		if at, found := s.search(it); found {
			return s.Items[at].open(s.master)
		}
	}
	return nil, fmt.Errorf("the %s is %w", candidates[0], ErrNotFound)
}
