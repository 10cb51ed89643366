package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const dialTimeout = 20 * time.Second

// Config says how to reach a host over SSH.
type Config struct {
	// Hops are the jump hosts in order, then the host itself.
	Hops []Hop
	// KnownHosts is the text of a known_hosts file that covers every hop.
	KnownHosts string
	// MaxSessions bounds the commands in flight; 0 means 8. Fewer are used if
	// the server allows fewer.
	MaxSessions int
	// LoginShell runs scripts in `bash -l`, which reads the user's profile.
	LoginShell bool
}

// Hop is one SSH server on the way.
type Hop struct {
	Address string // host:port
	User    string
	Credentials
}

// route is a checked Config.
type route struct {
	hops       []Hop
	keys       [][]ssh.Signer // by hop
	knownHosts string
}

func newRoute(config Config) (*route, error) {
	if err := checkKnownHosts(config.KnownHosts); err != nil {
		return nil, err
	}
	r := &route{hops: config.Hops, knownHosts: config.KnownHosts}
	for _, hop := range config.Hops {
		keys, err := hop.signers()
		if err != nil {
			return nil, err
		}
		r.keys = append(r.keys, keys)
	}
	return r, nil
}

func (r *route) String() string { return r.hops[len(r.hops)-1].Address }

// dial connects through every hop. Closing the client closes them all.
func (r *route) dial(ctx context.Context) (*ssh.Client, *ConnectError) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, fmt.Errorf("no answer in %s", dialTimeout))
	defer cancel()
	known, err := loadKnownHosts(r.knownHosts)
	if err != nil {
		return nil, &ConnectError{Err: err}
	}
	var client *ssh.Client
	for i := range r.hops {
		previous := client
		var failure *ConnectError
		client, failure = r.hop(ctx, previous, i, known)
		if previous != nil {
			if failure != nil {
				_ = previous.Close()
			} else {
				go func(next *ssh.Client) {
					_ = next.Wait()
					_ = previous.Close()
				}(client)
			}
		}
		if failure != nil {
			return nil, failure
		}
	}
	return client, nil
}

func (r *route) hop(ctx context.Context, through *ssh.Client, i int, known knownHosts) (*ssh.Client, *ConnectError) {
	hop, dial := r.hops[i], new(net.Dialer).DialContext
	if through != nil {
		dial = through.DialContext
	}
	connection, err := dial(ctx, "tcp", hop.Address)
	if err != nil {
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err
		}
		return nil, &ConnectError{Err: fmt.Errorf("cannot reach %s: %w", hop.Address, err)}
	}
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()

	attempt := &login{Credentials: hop.Credentials, keys: r.keys[i]}
	defer attempt.close()
	secured, channels, requests, err := ssh.NewClientConn(connection, hop.Address, &ssh.ClientConfig{
		User:              hop.User,
		Auth:              attempt.methods(ctx),
		HostKeyCallback:   known.verify,
		HostKeyAlgorithms: known.algorithms(hop.Address),
	})
	if err == nil {
		return ssh.NewClient(secured, channels, requests), nil
	}
	if refusal, ok := errors.AsType[*ConnectError](err); ok {
		return nil, refusal
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// The ssh package has no error type for a refused login, so match its text.
	text := err.Error()
	if attempt.obstacle != "" || strings.Contains(text, "unable to authenticate") || strings.Contains(text, "authentication failures") {
		refusal := fmt.Errorf("%s refused the login of %s: %s", hop.Address, hop.User, attempt.advice())
		return nil, &ConnectError{Refused: true, Err: refusal, offered: max(attempt.offered, offeredKeys)}
	}
	// A host that is slow to check a key has not refused it.
	if attempt.offered == offeredPassword || attempt.offered == offeredKeys && ctx.Err() == nil {
		return nil, &ConnectError{
			Err:     fmt.Errorf("the login of %s to %s broke off: %w", hop.User, hop.Address, err),
			offered: attempt.offered,
		}
	}
	return nil, &ConnectError{Err: fmt.Errorf("cannot reach %s: %w", hop.Address, err)}
}
