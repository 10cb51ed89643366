package daemon

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/server/internal/api"
)

const (
	maxConnections = 10_000
	maxHeaderBytes = 64 << 10
)

// timeouts say how long a client may keep the server waiting.
type timeouts struct {
	// header is for a TLS handshake, and for all of a request's headers.
	header time.Duration
	// stall is for the next part of a body to be sent, or of a reply to be read.
	stall time.Duration
	// idle is for the next request.
	idle time.Duration
}

// defaultTimeouts has a longer idle time than Go's client and the usual proxies. So they close
// first, and never send a request on a connection that the server is closing.
var defaultTimeouts = timeouts{header: 10 * time.Second, stall: time.Minute, idle: 2 * time.Minute}

// connectionLimit leaves half of the file descriptors for the database and the targets.
func connectionLimit() int {
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) != nil {
		return maxConnections
	}
	return int(min(files.Cur/2, maxConnections))
}

// listen also returns how a client on this machine reaches the listener.
func listen(ctx context.Context, config Config, flag, at string) (listener net.Listener, url string, err error) {
	address, err := net.ResolveTCPAddr("tcp", at)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", flag, err)
	}
	var secure *tls.Config
	if config.TLSCert != "" || config.TLSKey != "" {
		certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
		if err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	} else if !address.IP.IsLoopback() && !config.Plaintext {
		return nil, "", fmt.Errorf("%s: at %s, requests would cross the network in the clear. "+
			"Pass --tls-cert and --tls-key, or --allow-plaintext if a proxy or a private network protects them", flag, at)
	}
	listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return nil, "", fmt.Errorf("%w. Choose another address with %s", err, flag)
	}
	address = listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: address.Port}
	}
	listener = netutil.LimitListener(listener, connectionLimit())
	if secure != nil {
		return tls.NewListener(listener, secure), "https://" + address.String(), nil
	}
	return listener, "http://" + address.String(), nil
}

func newServer(log *slog.Logger, handler http.Handler, wait timeouts) *http.Server {
	server := &http.Server{
		Handler:           closeStalled(handler, wait.stall),
		Protocols:         new(http.Protocols),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: wait.header,
		IdleTimeout:       wait.idle,
		HTTP2: &http.HTTP2Config{
			// These close a whole connection, where closeStalled ends only one stream.
			WriteByteTimeout: wait.stall,
			SendPingTimeout:  wait.stall,
			PingTimeout:      wait.stall,
			// By default a frame's header alone makes the server allocate up to 1 MiB.
			MaxReadFrameSize: 16 << 10,
		},
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	return server
}

func serveHTTP(ctx context.Context, listener net.Listener, log *slog.Logger, handler http.Handler) error {
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endRequests(nil)
	server := newServer(log, handler, defaultTimeouts)
	server.BaseContext = func(net.Listener) context.Context { return requests }
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	log.InfoContext(ctx, "stopping")
	// Streams would go on for ever. Their clients resume elsewhere, or later.
	endRequests(api.ErrStopping)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
