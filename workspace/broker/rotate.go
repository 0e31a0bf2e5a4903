package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// Rotate replaces the master key with a new one, in the same key file, and wraps
// every data key with it. The secrets themselves are not decrypted.
//
// The key file holds both keys while the vault changes, so the vault opens after
// a crash at any point. Calling Rotate again then retires the old key.
//
// Retired keys are added to the key file's name plus ".retired", since backups
// of the vault still need them. Nothing reads that file to open a vault.
func (v *Vault) Rotate(ctx context.Context) error {
	err := v.update(ctx, func(s state) error {
		if len(s.Items) == 0 {
			// With a mistyped path, this would take the key from the real vault.
			return fmt.Errorf("the vault %s is empty: check its path", v.path)
		}
		next := newKey()
		items, err := s.rewrapped(next)
		if err != nil {
			return err
		}
		if err := v.replace(v.keyFile, append(keyring{next}, s.ring...).text()); err != nil {
			return err
		}
		if err := v.save(next, items); err != nil {
			return err
		}
		if err := v.retire(s.ring); err != nil {
			return err
		}
		return v.replace(v.keyFile, keyring{next}.text())
	})
	if err != nil {
		return fmt.Errorf("rotating the master key: %w", err)
	}
	return nil
}

func (v *Vault) retire(ring keyring) error {
	path := v.keyFile + ".retired"
	earlier, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return v.replace(path, append(ring.text(), earlier...))
}

// Rewrap wraps every data key with the first key in the key file, and leaves
// that file alone. It is rotation for a key file that a secrets manager writes:
// add a new first line, call Rewrap, then remove the old line.
func (v *Vault) Rewrap(ctx context.Context) error {
	return v.update(ctx, func(s state) error {
		items, err := s.rewrapped(s.ring[0])
		if err != nil {
			return err
		}
		return v.save(s.ring[0], items)
	})
}

func (s state) rewrapped(next key) ([]envelope, error) {
	items := slices.Clone(s.Items)
	for i := range items {
		dataKey, err := items[i].unwrap(s.master)
		if err != nil {
			return nil, err
		}
		items[i].wrap(next, dataKey)
	}
	return items, nil
}
