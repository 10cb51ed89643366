// Package secret encrypts what the database must not hold in the clear.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

const (
	keySize = 32
	// A sealed text is this version byte, a nonce, and AES-256-GCM's output.
	version = 1
)

// ErrWrongKey means that a text was sealed with another key, or is damaged.
var ErrWrongKey = errors.New("the key does not open this data")

// Key seals data and makes digests that do not give their input away.
type Key struct {
	cipher    cipher.AEAD
	digestKey []byte
}

// Generate returns the text of a new random key.
func Generate() string {
	material := make([]byte, keySize)
	_, _ = rand.Read(material) // never fails
	return hex.EncodeToString(material)
}

// Parse reads a key of 64 hexadecimal digits.
func Parse(text string) (*Key, error) {
	material, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(material) != keySize {
		return nil, fmt.Errorf("a key is %d hexadecimal digits, such as `openssl rand -hex %d` prints", 2*keySize, keySize)
	}
	derived, err := hkdf.Key(sha256.New, material, nil, "belay", 2*keySize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return &Key{cipher: aead, digestKey: derived[keySize:]}, nil
}

// Seal encrypts plain.
func (k *Key) Seal(plain []byte) []byte {
	out := append(make([]byte, 0, 1+len(plain)+k.cipher.Overhead()), version)
	return k.cipher.Seal(out, nil, plain, nil)
}

// Open decrypts what Seal returned.
func (k *Key) Open(sealed []byte) ([]byte, error) {
	if len(sealed) == 0 || sealed[0] != version {
		return nil, ErrWrongKey
	}
	plain, err := k.cipher.Open(nil, nil, sealed[1:], nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return plain, nil
}

// Digest identifies a sequence of texts. Without the key, it is of no use in
// guessing a secret among them.
func (k *Key) Digest(parts ...[]byte) string {
	mac := hmac.New(sha256.New, k.digestKey)
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(nil)[:20])
}
