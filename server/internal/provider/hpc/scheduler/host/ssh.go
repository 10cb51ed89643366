package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const (
	// heartbeat is how often a connection is tested, and how long it has to answer.
	heartbeat = 15 * time.Second
	// idleLife is how long an unused connection stays open.
	idleLife = 2 * time.Minute
	// A failed dial's error is returned again, without dialling, for this long. A
	// refused login is remembered for longer, by a lockout.
	unreachableMemory, hostKeyMemory = 500 * time.Millisecond, 10 * time.Second
)

// SSH is a host behind one shared connection, which is made when it is needed
// and again when it breaks. It needs no closing.
type SSH struct {
	route      *route
	loginShell bool
	sessions   *gate

	dialing chan struct{} // a lock that a context can interrupt

	mu        sync.Mutex
	link      *link
	failure   error
	failUntil time.Time
	downSince time.Time
	lockout   lockout
}

// link is one connection.
type link struct {
	*ssh.Client
	users    int
	lastUsed time.Time
}

// NewSSH checks the configuration, and does no I/O.
func NewSSH(config Config) (*SSH, error) {
	route, err := newRoute(config)
	if err != nil {
		return nil, err
	}
	return &SSH{route: route, loginShell: config.LoginShell, sessions: newGate(config.MaxSessions), dialing: make(chan struct{}, 1)}, nil
}

// Run implements Host.
func (s *SSH) Run(ctx context.Context, script string) (result Result, err error) {
	err = s.inSession(ctx, func(session *ssh.Session) error {
		trip := newExchange()
		session.Stdin = trip.input(script)
		session.Stdout = &trip.stdout
		session.Stderr = &trip.stderr
		result, err = trip.result(session.Run(strings.Join(shellCommand(s.loginShell), " ")))
		if err != nil {
			return fmt.Errorf("on %s, %w", s.route, err)
		}
		return nil
	})
	return result, err
}

// Files implements Host.
func (s *SSH) Files(ctx context.Context, use func(Files) error) error {
	return s.inSession(ctx, func(session *ssh.Session) error {
		input, inputErr := session.StdinPipe()
		output, outputErr := session.StdoutPipe()
		if err := errors.Join(inputErr, outputErr, session.RequestSubsystem("sftp")); err != nil {
			return fmt.Errorf("start SFTP on %s: %w", s.route, err)
		}
		client, err := sftp.NewClientPipe(output, input)
		if err != nil {
			return fmt.Errorf("start SFTP on %s: %w", s.route, err)
		}
		defer client.Close()
		return use(remoteFiles{client})
	})
}

// inSession waits for a place at the gate, opens a session and calls use with it.
func (s *SSH) inSession(ctx context.Context, use func(*ssh.Session) error) error {
	const maxFailures = 10 // failures to open a session that no other session explains
	for failures := 0; ; {
		if err := s.sessions.enter(ctx); err != nil {
			return &ConnectError{Err: fmt.Errorf("wait for a session on %s: %w", s.route, err)}
		}
		opened, err := s.trySession(ctx, use)
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		crowded := s.sessions.leave(!opened && refused)
		if _, undialled := errors.AsType[*ConnectError](err); opened || undialled {
			return err
		}
		if !crowded {
			failures++
			if failures == maxFailures {
				return &ConnectError{Err: fmt.Errorf("open a session on %s: %w", s.route, err)}
			}
			// sshd frees a session's slot a moment after it has closed.
			time.Sleep(time.Duration(failures*failures) * 2 * time.Millisecond)
		}
	}
}

func (s *SSH) trySession(ctx context.Context, use func(*ssh.Session) error) (opened bool, err error) {
	current, err := s.acquire(ctx)
	if err != nil {
		return false, err
	}
	defer s.release(current)
	session, err := current.NewSession()
	if err != nil {
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused {
			s.drop(current)
		}
		return false, err
	}
	defer session.Close()

	// sshd keeps a session open while its command runs, whatever the client
	// asks. Only hanging up is sure to end the wait.
	finished := make(chan struct{})
	defer close(finished)
	defer context.AfterFunc(ctx, func() {
		_ = session.Close()
		select {
		case <-finished:
		case <-time.After(2 * time.Second):
			s.drop(current)
		}
	})()
	return true, use(session)
}

func (s *SSH) acquire(ctx context.Context) (*link, error) {
	select {
	case s.dialing <- struct{}{}:
		defer func() { <-s.dialing }()
	case <-ctx.Done():
		return nil, &ConnectError{Err: fmt.Errorf("connect to %s: %w", s.route, context.Cause(ctx))}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		if refusal := s.lockout.forbids(time.Now(), isCheck(ctx)); refusal != nil {
			return nil, refusal
		}
		if time.Now().Before(s.failUntil) {
			return nil, s.failure
		}
		s.mu.Unlock()
		began := time.Now()
		client, failure := s.route.dial(ctx)
		s.mu.Lock()
		if failure != nil {
			if refusal := s.lockout.note(failure, time.Now()); refusal != nil {
				return nil, refusal
			}
			if ctx.Err() == nil {
				s.remember(failure, time.Since(began))
			}
			return nil, failure
		}
		s.link = &link{Client: client}
		s.downSince = time.Time{}
		s.lockout = lockout{}
		go s.keepAlive(s.link)
	}
	s.link.users++
	return s.link, nil
}

func (s *SSH) remember(failure *ConnectError, took time.Duration) {
	// Start a new outage if nobody has dialled for a while, as the host may have been up in between.
	if s.downSince.IsZero() || time.Since(s.failUntil) > 2*dialTimeout {
		s.downSince = time.Now()
	}
	failure.Outage = time.Since(s.downSince)
	s.failure = failure
	s.failUntil = time.Now().Add(min(took, unreachableMemory))
	if failure.Refused {
		s.failUntil = time.Now().Add(hostKeyMemory)
	}
}

func (s *SSH) release(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.users--
	l.lastUsed = time.Now()
}

func (s *SSH) drop(l *link) {
	s.mu.Lock()
	if s.link == l {
		s.link = nil
	}
	s.mu.Unlock()
	_ = l.Close()
}

// keepAlive sends heartbeats on a connection, and closes it once it is idle, broken or silent.
func (s *SSH) keepAlive(l *link) {
	defer s.drop(l)
	broken := make(chan error, 1)
	go func() { broken <- l.Wait() }()
	for {
		select {
		case <-broken:
			return
		case <-time.After(heartbeat):
		}
		if s.retire(l) {
			return
		}
		silence := time.AfterFunc(heartbeat, func() { s.drop(l) })
		_, _, _ = l.SendRequest("keepalive@openssh.com", true, nil) // any answer will do
		silence.Stop()
	}
}

func (s *SSH) retire(l *link) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := l.users == 0 && time.Since(l.lastUsed) > idleLife
	if idle && s.link == l {
		s.link = nil
	}
	return idle
}

type remoteFiles struct{ *sftp.Client }

func (f remoteFiles) Open(name string) (io.ReadCloser, error) { return f.Client.Open(name) }

func (f remoteFiles) Create(name string, mode fs.FileMode) (io.WriteCloser, error) {
	if err := f.MkdirAll(path.Dir(name)); err != nil {
		return nil, err
	}
	file, err := f.Client.Create(name)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(mode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
