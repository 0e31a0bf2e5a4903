package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/tier"
)

// Keys gives an owner's key for a model. The empty key with no error means
// that the model needs none; [ErrNoKey] means that it does and there is none.
type Keys interface {
	Key(ctx context.Context, owner string, m tier.Model) (string, error)
}

// KeysFunc makes a function a [Keys].
type KeysFunc func(ctx context.Context, owner string, m tier.Model) (string, error)

// Key calls f.
func (f KeysFunc) Key(ctx context.Context, owner string, m tier.Model) (string, error) {
	return f(ctx, owner, m)
}

// KeyVariables names the environment variables that may hold m's key, in order
// of preference. A provider's usual variable is only for its own endpoint: a
// model with a BaseURL gets no key but the one that its KeyEnv names, and one
// with a Cloud only that or the cloud's.
func KeyVariables(m tier.Model) []string {
	switch {
	case m.KeyEnv != "":
		return []string{m.KeyEnv}
	case m.Cloud == tier.Bedrock:
		return []string{"AWS_BEARER_TOKEN_BEDROCK"}
	case m.Cloud == tier.Azure && m.Provider == tier.Anthropic:
		return []string{"ANTHROPIC_FOUNDRY_API_KEY"}
	case m.Cloud == tier.Azure:
		return []string{"AZURE_OPENAI_API_KEY"}
	case m.BaseURL != "", m.Cloud != "":
		return nil
	case m.Provider == tier.Anthropic:
		return []string{"ANTHROPIC_API_KEY"}
	case m.Provider == tier.OpenAI:
		return []string{"OPENAI_API_KEY"}
	case m.Provider == tier.Gemini:
		return []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}
	}
	return nil
}

// EnvKeys reads every owner's keys from env, a list of NAME=value, by
// [KeyVariables].
func EnvKeys(env []string) Keys {
	env = slices.Clone(env)
	return KeysFunc(func(_ context.Context, _ string, m tier.Model) (string, error) {
		names := KeyVariables(m)
		if len(names) == 0 {
			return "", nil
		}
		for _, name := range names {
			if key := strings.TrimSpace(text.Getenv(env, name)); key != "" {
				return key, nil
			}
		}
		return "", fmt.Errorf("%w for %s: set %s", ErrNoKey, m.ID, strings.Join(names, " or "))
	})
}
