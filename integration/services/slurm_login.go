package services

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// LoginNode is a real sshd that lets this user in with a key. Connections pass
// through a relay, so that a test can cut them.
type LoginNode struct {
	Port, User, PrivateKey, KnownHosts string
	// PublicKey is the line of authorized_keys for PrivateKey.
	PublicKey string
	// Home is $HOME in its sessions.
	Home string
	// HostKey is the file of the host's private key.
	HostKey string

	bin string

	mu          sync.Mutex
	down        bool
	connections []net.Conn
	accepted    int
}

// NewLoginNode starts an sshd that stops when the test ends. The cluster may be
// nil. Further lines of sshd_config win over the defaults.
func NewLoginNode(t testing.TB, cluster *Slurm, config ...string) *LoginNode {
	t.Helper()
	needPrograms(t, "openssh-server", "sshd", "ssh-keygen")
	d := newDaemons(t, "sshd")
	node := &LoginNode{User: d.user, Home: d.path("home"), HostKey: d.path("host"), bin: d.path("bin")}
	d.check(os.Mkdir(node.Home, 0o755))
	d.check(os.Mkdir(node.bin, 0o755))
	for _, key := range []string{"host", "user"} {
		d.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", d.path(key))
	}
	// A second kind of key, which clients prefer and known_hosts lacks.
	d.run("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", d.path("unlisted"))
	if os.Geteuid() == 0 {
		d.check(os.MkdirAll("/run/sshd", 0o755))
	}
	port := d.port()
	environment := "HOME=" + node.Home + " PATH=" + node.bin + ":/usr/bin:/bin"
	if cluster != nil {
		environment += " SLURM_CONF=" + cluster.Conf
	}
	d.write("sshd_config", strings.Join(config, "\n")+fmt.Sprintf(`
ListenAddress %[1]s:%[2]s
HostKey %[3]s/host
HostKey %[3]s/unlisted
AuthorizedKeysFile %[3]s/user.pub
PidFile none
AllowUsers %[4]s
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv %[5]s
Subsystem sftp internal-sftp
`, loopback, port, d.folder, d.user, environment))
	d.start("sshd", "-D", "-e", "-f", d.path("sshd_config"))
	d.awaitPort("sshd", port)

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(loopback, "0"))
	d.check(err)
	t.Cleanup(func() { _ = listener.Close(); node.SetDown(true) })
	go node.relay(listener, net.JoinHostPort(loopback, port))
	_, node.Port, _ = net.SplitHostPort(listener.Addr().String())
	node.PrivateKey = d.read("user")
	node.PublicKey = d.read("user.pub")
	node.KnownHosts = fmt.Sprintf("[%s]:%s %s", loopback, node.Port, d.read("host.pub"))
	return node
}

// Address is where the node listens.
func (n *LoginNode) Address() string { return net.JoinHostPort(loopback, n.Port) }

// BaseDir is where a target with the node's Settings keeps its workspaces.
func (n *LoginNode) BaseDir() string { return filepath.Join(n.Home, "belay") }

// Settings returns the settings of a slurm or shell target that reaches the node.
func (n *LoginNode) Settings() map[string]string {
	return map[string]string{
		"host": loopback, "port": n.Port, "user": n.User, "private-key": n.PrivateKey, "known-hosts": n.KnownHosts,
		"poll-interval": "200ms",
	}
}

// Intercept puts a shell script in front of a program, in the node's sessions.
// The script finds the program itself in $real.
func (n *LoginNode) Intercept(t testing.TB, program, script string) {
	t.Helper()
	// A rename, since a session may be running the last version.
	draft := filepath.Join(n.bin, "draft")
	err := os.WriteFile(draft, fmt.Appendf(nil, "#!/bin/sh\nreal=/usr/bin/%s\n%s\n", program, script), 0o755)
	if err == nil {
		err = os.Rename(draft, filepath.Join(n.bin, program))
	}
	if err != nil {
		t.Fatal(err)
	}
}

// SetDown cuts the node's connections and turns new ones away, or ends that.
func (n *LoginNode) SetDown(down bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = down
	if down {
		for _, connection := range n.connections {
			_ = connection.Close()
		}
		n.connections = nil
	}
}

// Connections is how many have been made to the node, or tried.
func (n *LoginNode) Connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.accepted
}

func (n *LoginNode) relay(listener net.Listener, sshd string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		n.mu.Lock()
		n.accepted++
		var server net.Conn
		if !n.down {
			server, _ = net.Dial("tcp", sshd) //nolint:noctx // Loopback answers at once.
		}
		if server == nil {
			_ = client.Close()
		} else {
			n.connections = append(n.connections, client, server)
			go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		}
		n.mu.Unlock()
	}
}
