package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Credentials prove who a user is. All that are set are offered, keys first.
type Credentials struct {
	PrivateKey, Passphrase string
	// Certificate is the private key's, as in id_ed25519-cert.pub.
	Certificate string
	Password    string
	// AgentSocket is where an ssh-agent listens.
	AgentSocket string
}

func (c Credentials) signers() ([]ssh.Signer, error) {
	if c.PrivateKey == "" {
		if c.Certificate != "" || c.Passphrase != "" {
			return nil, errors.New("private-key: a certificate or passphrase needs the key that it belongs to")
		}
		return nil, nil
	}
	key, err := ssh.ParsePrivateKey([]byte(c.PrivateKey))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		if c.Passphrase == "" {
			return nil, errors.New("passphrase: the private key is encrypted. Give its passphrase")
		}
		key, err = ssh.ParsePrivateKeyWithPassphrase([]byte(c.PrivateKey), []byte(c.Passphrase))
		if err != nil {
			return nil, errors.New("passphrase: it does not unlock the private key")
		}
	} else if err != nil {
		return nil, fmt.Errorf("private-key: this is not the text of a private key (%w). To read a file, write private-key=@FILE", err)
	}
	if c.Certificate == "" {
		return []ssh.Signer{key}, nil
	}
	public, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(c.Certificate))
	certificate, ok := public.(*ssh.Certificate)
	if !ok {
		return nil, errors.New("certificate: this is not the text of an SSH certificate. To read a file, write certificate=@FILE")
	}
	certified, err := ssh.NewCertSigner(certificate, key)
	if err != nil {
		return nil, errors.New("certificate: it was issued for another key than private-key")
	}
	return []ssh.Signer{certified, key}, nil
}

// login is one attempt to authenticate.
type login struct {
	Credentials
	keys  []ssh.Signer
	agent net.Conn
	// obstacle is the known cause of a failure to log in, if any.
	obstacle string
	offered  offer
}

func (l *login) methods(ctx context.Context) []ssh.AuthMethod {
	// The library tries each kind of method once, so all keys go into one.
	methods := []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
		l.offered = max(l.offered, offeredKeys)
		return append(l.keys[:len(l.keys):len(l.keys)], l.agentKeys(ctx)...), nil
	})}
	if l.Password != "" {
		methods = append(methods, ssh.PasswordCallback(func() (string, error) {
			l.offered = offeredPassword
			return l.Password, nil
		}))
	}
	return append(methods, ssh.KeyboardInteractive(l.answer))
}

func (l *login) agentKeys(ctx context.Context) (keys []ssh.Signer) {
	if l.AgentSocket == "" {
		return nil
	}
	l.close()
	var err error
	l.agent, err = new(net.Dialer).DialContext(ctx, "unix", l.AgentSocket)
	if err == nil {
		deadline, _ := ctx.Deadline()
		_ = l.agent.SetDeadline(deadline)
		keys, err = agent.NewClient(l.agent).Signers()
	}
	if err != nil {
		l.obstacle = fmt.Sprintf("the server's ssh-agent does not answer (%v)", err)
	}
	return keys
}

// answer serves keyboard-interactive authentication. It gives the password
// once, to a prompt for it, and answers no other prompt.
func (l *login) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	asked := strings.ToLower(questions[0])
	switch {
	case len(questions) > 1 || !strings.Contains(asked, "password") || strings.Contains(asked, "one-time"):
		l.obstacle = fmt.Sprintf("it asks %q. Belay cannot give a second factor; run it on the login node instead",
			Excerpt(strings.Join(questions, "\n")))
	case l.Password != "" && l.offered != offeredPassword:
		l.offered = offeredPassword
		return []string{l.Password}, nil
	}
	return nil, errors.New("unable to authenticate")
}

func (l *login) advice() string {
	if l.obstacle != "" {
		return l.obstacle
	}
	return "it accepted none of the credentials. Check the user and the key, certificate or password"
}

func (l *login) close() {
	if l.agent != nil {
		_ = l.agent.Close()
	}
}
