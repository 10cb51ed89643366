package secret

import (
	"bytes"
	"errors"
	"testing"
)

func TestOnlyTheKeyOpensWhatItSealed(t *testing.T) {
	key, _ := Parse(Generate() + "\n")
	other, _ := Parse(Generate())
	sealed := key.Seal([]byte("canary"))
	if plain, err := key.Open(sealed); string(plain) != "canary" || err != nil || bytes.Contains(sealed, plain) {
		t.Fatalf("%q opened to %q, %v", sealed, plain, err)
	}
	if bytes.Equal(sealed, key.Seal([]byte("canary"))) {
		t.Error("equal secrets can be told to be equal")
	}
	if _, err := other.Open(sealed); !errors.Is(err, ErrWrongKey) {
		t.Errorf("another key gave %v", err)
	}
	for i := range sealed {
		damaged := bytes.Clone(sealed)
		damaged[i]++
		for _, text := range [][]byte{damaged, sealed[:i]} {
			if _, err := key.Open(text); !errors.Is(err, ErrWrongKey) {
				t.Errorf("damage at byte %d gave %v", i, err)
			}
		}
	}
	if digest := key.Digest([]byte("ab"), nil); digest == key.Digest([]byte("a"), []byte("b")) || digest == other.Digest([]byte("ab"), nil) {
		t.Error("a digest ignores where its parts end, or its key")
	}
}

func TestAMalformedKeyIsRefused(t *testing.T) {
	for _, text := range []string{"", "hunter2", Generate()[2:], Generate() + "00"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
