package local

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"strings"
	"unicode"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	// maxOutput is how much of the end of a stream is read.
	maxOutput = 1 << 20
	// maxTail is how much of standard error goes into a failure's reason.
	maxTail = 1 << 10

	sealedPrefix = "sealed-"
)

// newOutputKey returns the key that seals a command's output. It is the
// object's memo, so it is kept in the database and not beside what it seals.
func newOutputKey() value.Value { return value.String(rand.Text()).Sensitive() }

func newCipher(key value.Value) (cipher.AEAD, error) {
	digest := sha256.Sum256([]byte(key.Text()))
	block, err := aes.NewCipher(digest[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// sealOutput encrypts what a finished script printed, if it was given a secret.
// The output cannot simply be dropped, since every later Read reports it.
func (r run) sealOutput(dir stateDir, key value.Value) error {
	if !r.Sensitive {
		return nil
	}
	aead, err := newCipher(key)
	if err != nil {
		return err
	}
	for _, stream := range []string{stdout, stderr} {
		plain, err := readEnd(dir, r.path(dir, stream))
		if isAbsent(err) {
			continue
		}
		if err != nil {
			return err
		}
		if err := dir.store(r.path(dir, sealedPrefix+stream), aead.Seal(nil, nil, plain, nil)); err != nil {
			return err
		}
		if err := dir.remove(r.path(dir, stream)); err != nil {
			return err
		}
	}
	return nil
}

// output returns what the script printed to a stream.
func (r run) output(dir stateDir, stream string, key value.Value) (string, error) {
	printed, err := readEnd(dir, r.path(dir, stream))
	if isAbsent(err) {
		printed, err = unseal(dir, r.path(dir, sealedPrefix+stream), key)
	}
	if isAbsent(err) {
		return "", nil
	}
	return strings.ToValidUTF8(string(printed), string(unicode.ReplacementChar)), err
}

func unseal(dir stateDir, name string, key value.Value) ([]byte, error) {
	sealed, err := dir.root.ReadFile(name)
	if err != nil {
		return nil, err
	}
	aead, err := newCipher(key)
	if err != nil {
		return nil, err
	}
	// A lost key loses the output. An error here would also block the delete.
	plain, _ := aead.Open(nil, nil, sealed, nil)
	return plain, nil
}

func readEnd(dir stateDir, name string) ([]byte, error) {
	opened, err := dir.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	info, err := opened.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(opened, max(info.Size()-maxOutput, 0), maxOutput))
}

// redactedTail returns the end of a script's errors. It redacts before it cuts,
// or half a secret would get through.
func redactedTail(printed string, object provider.Object) string {
	secrets := object.Properties.Secrets()
	for _, earlier := range object.Earlier {
		secrets = append(secrets, earlier.Properties.Secrets()...)
	}
	// Text that a secret was substituted into is a secret as a whole, but the script may
	// print just the secret word, so each word is redacted too.
	const shortestWord = 4
	for _, secret := range secrets {
		for word := range strings.FieldsFuncSeq(secret, endsWord) {
			if len(word) >= shortestWord {
				secrets = append(secrets, word)
			}
		}
	}
	tail := strings.TrimSpace(value.Redact(printed, secrets))
	if len(tail) > maxTail {
		tail = "…" + strings.ToValidUTF8(tail[len(tail)-maxTail:], "")
	}
	return tail
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&<>()=", r) }
