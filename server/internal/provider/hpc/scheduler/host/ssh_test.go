package host_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configOf(nodes ...*services.LoginNode) (config host.Config) {
	for _, node := range nodes {
		config.KnownHosts += node.KnownHosts
		config.Hops = append(config.Hops, host.Hop{Address: node.Address(), User: node.User, Credentials: host.Credentials{PrivateKey: node.PrivateKey}})
	}
	return config
}

func newKey() (ssh.Signer, string) {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	return must(ssh.NewSignerFromKey(key)), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
}

func wantHome(t *testing.T, config host.Config, node *services.LoginNode) {
	t.Helper()
	result, err := must(host.NewSSH(config)).Run(t.Context(), `printf %s "$HOME"`)
	if err != nil || result.Stdout != node.Home {
		t.Errorf("Run = %+v, %v; want %s", result, err, node.Home)
	}
}

func wantRefusal(t *testing.T, machine host.Host, want string) {
	t.Helper()
	_, err := machine.Run(t.Context(), "true")
	if refusal, ok := errors.AsType[*host.ConnectError](err); !ok || !refusal.Refused || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want a refusal with %q", err, want)
	}
}

func TestOutputHoldsNoBanner(t *testing.T) {
	t.Parallel()
	node := services.NewLoginNode(t, nil, `ForceCommand echo 123; echo 4 >&2; $SSH_ORIGINAL_COMMAND; echo 567; echo 8 >&2`)
	for _, machine := range []host.Host{must(host.NewSSH(configOf(node))), host.Local{}} {
		result, err := machine.Run(t.Context(), `printf 'o\0ut'; printf err >&2; cat; exit 3`)
		if want := (host.Result{Stdout: "o\x00ut", Stderr: "err", Code: 3}); result != want || err != nil {
			t.Errorf("%T: Run = %+v, %v", machine, result, err)
		}
	}
}

func TestALocalScriptGetsNoneOfTheServersSecrets(t *testing.T) {
	t.Setenv("BELAY_DATABASE_URL", "secret")
	if result, err := (host.Local{}).Run(t.Context(), "env"); err != nil || strings.Contains(result.Stdout, "secret") || !strings.Contains(result.Stdout, "PATH=") {
		t.Errorf("Run = %+v, %v", result, err)
	}
}

func TestEachWayToLogIn(t *testing.T) {
	t.Parallel()
	authority, _ := newKey()
	authorityFile := filepath.Join(t.TempDir(), "ca.pub")
	if err := os.WriteFile(authorityFile, ssh.MarshalAuthorizedKey(authority.PublicKey()), 0o644); err != nil {
		t.Fatal(err)
	}
	node := services.NewLoginNode(t, nil, "TrustedUserCAKeys "+authorityFile)
	key := must(ssh.ParseRawPrivateKey([]byte(node.PrivateKey)))
	stranger, strangerText := newKey()
	certificate := &ssh.Certificate{Key: stranger.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{node.User}, ValidBefore: ssh.CertTimeInfinity}
	keyring := agent.NewKeyring()
	if err := errors.Join(certificate.SignCert(rand.Reader, authority), keyring.Add(agent.AddedKey{PrivateKey: key})); err != nil {
		t.Fatal(err)
	}
	socket := must(new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(node.Home, "agent")))
	defer socket.Close()
	go func() {
		if connection, err := socket.Accept(); err == nil {
			_ = agent.ServeAgent(keyring, connection)
		}
	}()

	for name, credentials := range map[string]host.Credentials{
		"passphrase":  {PrivateKey: string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open"))))), Passphrase: "open"},
		"certificate": {PrivateKey: strangerText, Certificate: string(ssh.MarshalAuthorizedKey(certificate))},
		"agent":       {PrivateKey: strangerText, AgentSocket: socket.Addr().String()},
	} {
		t.Run(name, func(t *testing.T) {
			config := configOf(node)
			config.Hops[0].Credentials = credentials
			wantHome(t, config, node)
		})
	}
	t.Run("a refused login is tried once", func(t *testing.T) {
		config, before := configOf(node), node.Connections()
		config.Hops[0].PrivateKey = strangerText
		machine := must(host.NewSSH(config))
		for range 5 {
			wantRefusal(t, machine, "accepted none of the credentials")
		}
		if tries := node.Connections() - before; tries != 1 {
			t.Errorf("%d logins were tried", tries)
		}
	})
}

// A real sshd checks passwords against the machine's accounts, so this server is
// the library's. It allows no session, which is how a test sees that it got in.
func TestPasswordsAndSecondFactors(t *testing.T) {
	t.Parallel()
	check := func(password string) (*ssh.Permissions, error) {
		if password != "sesame" {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}
	asking := func(prompt string) *ssh.ServerConfig {
		return &ssh.ServerConfig{KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, _ := ask("", "", []string{prompt}, []bool{false})
			return check(strings.Join(answers, ""))
		}}
	}
	plain := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) { return check(string(password)) }}
	for server, want := range map[*ssh.ServerConfig]string{plain: "logged in", asking("Password: "): "logged in", asking("Verification code: "): "run it on the login node"} {
		hostKey, _ := newKey()
		server.AddHostKey(hostKey)
		listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		defer listener.Close()
		go func() {
			if _, channels, _, err := ssh.NewServerConn(must(listener.Accept()), server); err == nil {
				for channel := range channels {
					_ = channel.Reject(ssh.Prohibited, "logged in")
				}
			}
		}()
		_, err := must(host.NewSSH(host.Config{
			KnownHosts: fmt.Sprintf("[127.0.0.1]:%d %s", listener.Addr().(*net.TCPAddr).Port, ssh.MarshalAuthorizedKey(hostKey.PublicKey())),
			Hops:       []host.Hop{{Address: listener.Addr().String(), User: "ada", Credentials: host.Credentials{Password: "sesame"}}},
		})).Run(t.Context(), "true")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestEveryHopsKeyIsVerified(t *testing.T) {
	t.Parallel()
	jump, node := services.NewLoginNode(t, nil), services.NewLoginNode(t, nil)
	config := configOf(jump, node)
	wantHome(t, config, node)

	config.KnownHosts = node.KnownHosts
	wantRefusal(t, must(host.NewSSH(config)), "known-hosts has no host key for [127.0.0.1]:"+jump.Port)
	config.KnownHosts = jump.KnownHosts + strings.Replace(jump.KnownHosts, jump.Port, node.Port, 1)
	wantRefusal(t, must(host.NewSSH(config)), "the host key of "+node.Address()+" is not the one in known-hosts")
}

func TestCommandsQueueForTheServersSessions(t *testing.T) {
	t.Parallel()
	node := services.NewLoginNode(t, nil, "MaxSessions 2")
	machine := must(host.NewSSH(configOf(node)))
	var commands sync.WaitGroup
	for range 30 {
		commands.Go(func() {
			if result, err := machine.Run(t.Context(), "sleep 0.05; echo >>~/ran"); err != nil || result.Code != 0 {
				t.Errorf("Run = %+v, %v", result, err)
			}
		})
	}
	commands.Wait()
	if ran := must(os.ReadFile(filepath.Join(node.Home, "ran"))); len(ran) != 30 || node.Connections() != 1 {
		t.Errorf("%d commands ran, over %d connections", len(ran), node.Connections())
	}
}

func TestABrokenOrAbandonedCommandIsInDoubt(t *testing.T) {
	t.Parallel()
	node := services.NewLoginNode(t, nil, "MaxSessions 1")
	machine := must(host.NewSSH(configOf(node)))
	for _, interrupt := range []func(context.CancelFunc){
		func(context.CancelFunc) { node.SetDown(true); node.SetDown(false) },
		func(cancel context.CancelFunc) { cancel() },
	} {
		if _, err := machine.Run(t.Context(), "true"); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, func() { interrupt(cancel) })
		_, err := machine.Run(ctx, "sleep 8")
		if _, unsent := errors.AsType[*host.ConnectError](err); err == nil || unsent || !strings.Contains(err.Error(), node.Port) {
			t.Errorf("error = %v, want one that leaves doubt and names the host", err)
		}
	}
	if _, err := machine.Run(t.Context(), "true"); err != nil {
		t.Errorf("it did not reconnect: %v", err)
	}
}

// sshd hangs up, and sends no refusal, when PAM finds that the account has expired.
func TestAHostThatHangsUpOnAPasswordIsNotAskedWithoutEnd(t *testing.T) {
	t.Parallel()
	hostKey, _ := newKey()
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	var passwords atomic.Int32
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			server := &ssh.ServerConfig{PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) {
				passwords.Add(1)
				return nil, errors.Join(errors.New("expired"), connection.Close())
			}}
			server.AddHostKey(hostKey)
			_, _, _, _ = ssh.NewServerConn(connection, server)
		}
	}()
	machine := must(host.NewSSH(host.Config{
		KnownHosts: fmt.Sprintf("[127.0.0.1]:%d %s", listener.Addr().(*net.TCPAddr).Port, ssh.MarshalAuthorizedKey(hostKey.PublicKey())),
		Hops:       []host.Hop{{Address: listener.Addr().String(), User: "ada", Credentials: host.Credentials{Password: "sesame"}}},
	}))
	for range 4 {
		if _, err := machine.Run(t.Context(), "true"); err == nil {
			t.Fatal("it logged in")
		}
		time.Sleep(600 * time.Millisecond)
	}
	wantRefusal(t, machine, "broke off")
	if sent := passwords.Load(); sent != 2 {
		t.Errorf("the password was sent %d times", sent)
	}
}

func TestAnExcerptStartsBetweenWords(t *testing.T) {
	t.Parallel()
	for filler := 570; filler < 610; filler++ {
		got := host.Excerpt("token open-sesame " + strings.Repeat("x", filler))
		if strings.Contains(got, "me") && !strings.Contains(got, "open-sesame") {
			t.Errorf("the excerpt starts %.30q", got)
		}
	}
}
