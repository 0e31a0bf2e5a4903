package broker

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// key is an AES-256 key: a master key or a secret's data key.
type key [32]byte

func newKey() (k key) {
	_, _ = rand.Read(k[:]) // never fails
	return k
}

// id names a master key without giving it away.
func (k key) id() string {
	sum := sha256.Sum256(append([]byte("muster-master-key/"), k[:]...))
	return hex.EncodeToString(sum[:8])
}

// gcm cannot fail, since the key has a valid size.
func (k key) gcm() cipher.AEAD {
	block, _ := aes.NewCipher(k[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// keyring is the master keys, the current one first.
type keyring []key

func parseKeyring(text []byte) (ring keyring, err error) {
	for i, word := range strings.Fields(string(text)) {
		raw, err := hex.DecodeString(word)
		if err != nil || len(raw) != len(key{}) {
			return nil, fmt.Errorf("key %d is not 64 hex digits", i+1)
		}
		ring = append(ring, key(raw))
	}
	if len(ring) == 0 {
		return nil, errors.New("it holds no key")
	}
	return ring, nil
}

func (ring keyring) text() (text []byte) {
	for _, k := range ring {
		text = append(hex.AppendEncode(text, k[:]), '\n')
	}
	return text
}

func (ring keyring) find(id string) (key, error) {
	i := slices.IndexFunc(ring, func(k key) bool { return k.id() == id })
	if i < 0 {
		return key{}, fmt.Errorf("it is sealed with the master key %q, which is not in the key file", id)
	}
	return ring[i], nil
}

// envelope is one sealed item. Both layers authenticate the item's kind, owner
// and name, so an envelope that is given another label does not open.
type envelope struct {
	Item
	DataKey []byte `json:"data_key"`
	Value   []byte `json:"value"`
}

func (it Item) label(layer string) []byte {
	return fmt.Appendf(nil, "muster-vault/1/%s\x00%s\x00%s\x00%s", layer, it.Kind, it.Owner, it.Name)
}

func seal(master key, it Item, value []byte) envelope {
	dataKey := newKey()
	e := envelope{Item: it, Value: dataKey.gcm().Seal(nil, nil, value, it.label("value"))}
	e.wrap(master, dataKey)
	return e
}

func (e *envelope) wrap(master, dataKey key) {
	e.DataKey = master.gcm().Seal(nil, nil, dataKey[:], e.label("key"))
}

func (e envelope) unwrap(master key) (key, error) {
	dataKey, err := master.gcm().Open(nil, nil, e.DataKey, e.label("key"))
	if err != nil || len(dataKey) != len(key{}) {
		return key{}, e.damaged()
	}
	return key(dataKey), nil
}

func (e envelope) open(master key) ([]byte, error) {
	dataKey, err := e.unwrap(master)
	if err != nil {
		return nil, err
	}
	value, err := dataKey.gcm().Open(nil, nil, e.Value, e.label("value"))
	if err != nil {
		return nil, e.damaged()
	}
	return value, nil
}

func (e envelope) damaged() error {
	return fmt.Errorf("the %s is damaged in the vault: put it again", e.Item)
}
