package host

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func checkKnownHosts(text string) error {
	const advice = "Write known-hosts=@FILE, with lines from ~/.ssh/known_hosts or from ssh-keyscan"
	for rest, entries := []byte(text), 0; ; entries++ {
		var err error
		_, _, _, _, rest, err = ssh.ParseKnownHosts(rest)
		switch {
		case errors.Is(err, io.EOF) && entries > 0:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("known-hosts: the host's key is needed to know that it is the right host. " + advice)
		case err != nil:
			return fmt.Errorf("known-hosts: entry %d is not valid (%w). %s", entries+1, err, advice)
		}
	}
}

type knownHosts struct {
	check ssh.HostKeyCallback
	lines []string
}

func loadKnownHosts(text string) (knownHosts, error) {
	// The library reads only files. Host keys are public.
	file, err := os.CreateTemp("", "belay-known-hosts-")
	if err != nil {
		return knownHosts{}, fmt.Errorf("load known-hosts: %w", err)
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	check, loadErr := knownhosts.New(file.Name())
	if err := errors.Join(err, loadErr, file.Close()); err != nil {
		return knownHosts{}, fmt.Errorf("load known-hosts: %w", err)
	}
	return knownHosts{check, strings.Split(text, "\n")}, nil
}

func (k knownHosts) verify(address string, remote net.Addr, key ssh.PublicKey) error {
	err := k.check(address, remote, key)
	if err == nil {
		return nil
	}
	offered := key.Type() + " " + ssh.FingerprintSHA256(key)
	switch mismatch, ok := errors.AsType[*knownhosts.KeyError](err); {
	case !ok:
		err = fmt.Errorf("the host key of %s (%s) is not valid: %w", address, offered, err)
	case len(mismatch.Want) == 0:
		err = fmt.Errorf("known-hosts has no host key for %s, which offers %s. If that is its key, add it",
			knownhosts.Normalize(address), offered)
	default:
		err = fmt.Errorf("the host key of %s is not the one in known-hosts: it offers %s. "+
			"Ask its admins whether it changed before you update known-hosts", address, offered)
	}
	return &ConnectError{Refused: true, Err: err}
}

// algorithms puts first the kinds of key that are known for a host. A server
// has several, and would otherwise pick one that cannot be verified.
func (k knownHosts) algorithms(address string) []string {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	mismatch, ok := errors.AsType[*knownhosts.KeyError](k.check(address, &net.TCPAddr{}, nobody))
	if !ok {
		return nil
	}
	var known, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		verifiable := slices.ContainsFunc(mismatch.Want, func(entry knownhosts.KnownKey) bool {
			if strings.HasPrefix(strings.TrimSpace(k.lines[entry.Line-1]), "@cert-authority") {
				return strings.Contains(algorithm, "-cert-")
			}
			if entry.Key.Type() == ssh.KeyAlgoRSA {
				return algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512
			}
			return algorithm == entry.Key.Type()
		})
		if verifiable {
			known = append(known, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(known, others...)
}
