package hpc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

var settings = []provider.Setting{
	{Name: "host", Description: "The login node. With none, commands run on the server itself."},
	{Name: "port", Description: "Its SSH port: 22."},
	{Name: "user", Description: "The login.", Personal: true},
	{Name: "private-key", Description: "The text of a private key.", Secret: true, Personal: true},
	{Name: "passphrase", Description: "What unlocks the private key.", Secret: true, Personal: true},
	{Name: "certificate", Description: "The text of the key's SSH certificate.", Personal: true},
	{Name: "password", Description: "The login's password.", Secret: true, Personal: true},
	{Name: "agent", Description: "true to use the keys of the server's ssh-agent.", Personal: true, Privileged: true},
	{Name: "known-hosts", Description: "The text of a known_hosts file with the keys of the host and any jump hosts."},
	{Name: "jump", Description: "Jump hosts in order, as [USER@]HOST[:PORT], separated by commas."},
	{Name: "jump-private-key", Description: "The key for the jump hosts, if it is another.", Secret: true, Personal: true},
	{Name: "jump-passphrase", Description: "What unlocks that key.", Secret: true, Personal: true},
	{Name: "jump-password", Description: "The password for the jump hosts.", Secret: true, Personal: true},
	{Name: "max-sessions", Description: "How many commands may run at once: 8, or as many as the host allows."},
	{Name: "login-shell", Description: "true to run commands in bash -l, if only a profile sets up the scheduler."},
	{Name: "base-dir", Description: "The folder that holds workspaces, which compute nodes must see too: ~/belay."},
	{Name: "poll-interval", Description: "The longest wait between status commands: 30s."},
}

// hostlessSettings are the settings that mean something without a host.
var hostlessSettings = []string{"host", "login-shell", "base-dir", "poll-interval"}

// settingsReader parses settings and collects their errors.
type settingsReader struct {
	given  map[string]string
	faults []error
}

func (r *settingsReader) fault(name, format string, args ...any) {
	r.faults = append(r.faults, fmt.Errorf(name+": "+format, args...))
}

func (r *settingsReader) flag(name string) bool {
	text := cmp.Or(r.given[name], "false")
	if text != "true" && text != "false" {
		r.fault(name, "must be true or false, but is %q", text)
	}
	return text == "true"
}

func (r *settingsReader) number(name, text string, most int) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		r.fault(name, "%q is not a number from 1 to %d", text, most)
	}
	return n
}

// Open implements provider.Provider.
func (k kind) Open(given map[string]string) (provider.Connection, error) {
	r := &settingsReader{given: given}
	c := &Connection{baseDir: cmp.Or(given["base-dir"], "~/belay"), account: localAccount}
	if strings.ContainsFunc(c.baseDir, func(r rune) bool { return r < ' ' || r == '\\' }) {
		r.fault("base-dir", "must hold no backslash and no control character")
	}
	text := cmp.Or(given["poll-interval"], "30s")
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	interval, err := time.ParseDuration(text)
	if err != nil || interval < 50*time.Millisecond || interval > time.Hour {
		r.fault("poll-interval", "must be a time from 50ms to 1h, such as 30s, but is %q", given["poll-interval"])
	}

	var machine host.Host
	if given["host"] == "" {
		machine = r.local(k.allowLocalExec)
	} else {
		machine, c.account = r.remote()
	}
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	c.Cluster = scheduler.New(machine, k.scheduler, scheduler.Options{PollInterval: interval})
	c.loginNode = scheduler.New(machine, scheduler.Shell, scheduler.Options{})
	return c, nil
}

func (r *settingsReader) local(allowed bool) host.Host {
	if !allowed {
		r.fault("host", "with none, jobs run on the server, which was started without --allow-local-exec. "+
			"Give a host, or restart it with that flag")
	}
	for _, setting := range settings {
		if r.given[setting.Name] != "" && !slices.Contains(hostlessSettings, setting.Name) {
			r.fault(setting.Name, "has no meaning without a host. Set host too, or leave this out")
		}
	}
	return host.Local{LoginShell: r.flag("login-shell")}
}

func (r *settingsReader) remote() (machine host.Host, account string) {
	login := host.Hop{User: r.given["user"], Address: r.address("host", r.given["host"], r.given["port"]), Credentials: host.Credentials{
		PrivateKey:  r.given["private-key"],
		Passphrase:  r.given["passphrase"],
		Certificate: r.given["certificate"],
		Password:    r.given["password"],
	}}
	if r.flag("agent") {
		login.AgentSocket = os.Getenv("SSH_AUTH_SOCK")
		if login.AgentSocket == "" {
			r.fault("agent", "the server was started without SSH_AUTH_SOCK, so it knows of no ssh-agent")
		}
	}
	// A target may have no login of its own, if each user attaches one.
	anonymous := login.User == "" && login.Credentials == host.Credentials{}
	switch {
	case anonymous:
	case login.User == "":
		r.fault("user", "name the login that the credentials are for")
	case login.Credentials == host.Credentials{} && !r.flag("agent"):
		r.fault("private-key", "give a way to log in: private-key=@FILE, password or agent=true")
	}
	config := host.Config{Hops: append(r.jumps(login), login), KnownHosts: r.given["known-hosts"], LoginShell: r.flag("login-shell")}
	if text := r.given["max-sessions"]; text != "" {
		config.MaxSessions = r.number("max-sessions", text, 1000)
	}
	machine, err := host.NewSSH(config)
	if err != nil {
		r.faults = append(r.faults, err)
	}
	if anonymous {
		return noLogin{}, ""
	}
	return machine, login.User + "@" + strings.TrimSuffix(login.Address, ":22")
}

func (r *settingsReader) address(setting, name, port string) string {
	name = strings.Trim(name, "[]")
	if name == "" || strings.ContainsAny(name, "@/ \t\r\n") || strings.Count(name, ":") == 1 {
		r.fault(setting, "%q is not a host's name or address. The user and the port are given apart from it", name)
	}
	if setting == "host" {
		setting = "port"
	}
	return net.JoinHostPort(name, strconv.Itoa(r.number(setting, cmp.Or(port, "22"), 65535)))
}

func (r *settingsReader) jumps(login host.Hop) (hops []host.Hop) {
	own := host.Credentials{
		PrivateKey: r.given["jump-private-key"],
		Passphrase: r.given["jump-passphrase"],
		Password:   r.given["jump-password"],
	}
	if r.given["jump"] == "" {
		if own != (host.Credentials{}) {
			r.fault("jump", "there are credentials for a jump host, but none is named")
		}
		return nil
	}
	// A jump host may be offered the cluster's keys, since logging in with a key does
	// not reveal it. It must not be sent the cluster's password.
	login.Password = ""
	for text := range strings.SplitSeq(r.given["jump"], ",") {
		hop := host.Hop{User: login.User, Credentials: cmp.Or(own, login.Credentials)}
		text = strings.TrimSpace(text)
		if at := strings.LastIndex(text, "@"); at >= 0 {
			hop.User = text[:at]
			text = text[at+1:]
		}
		name, port, err := net.SplitHostPort(text)
		if err != nil {
			name = text
		}
		hop.Address = r.address("jump", name, port)
		hops = append(hops, hop)
	}
	return hops
}
