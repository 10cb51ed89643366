package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

const (
	short    = time.Second
	patience = 30 * time.Second
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveImpatiently returns the address of a server whose time-outs are all short.
func serveImpatiently(t *testing.T, handler http.HandlerFunc) string {
	listener, _, err := listen(t.Context(), Config{}, "", "127.0.0.1:0")
	must(t, err)
	server := newServer(slog.New(slog.DiscardHandler), handler, timeouts{header: short, stall: short, idle: short})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { must(t, server.Close()) })
	return listener.Addr().String()
}

// onBothVersions runs a test with a function that posts over HTTP/1, and with one that posts over HTTP/2.
func onBothVersions(t *testing.T, test func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response)) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP ", version), func(t *testing.T) {
			t.Parallel()
			transport := &http.Transport{Protocols: new(http.Protocols)}
			transport.Protocols.SetHTTP1(version == 1)
			transport.Protocols.SetUnencryptedHTTP2(version == 2)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			test(t, func(handler http.HandlerFunc, body io.Reader) *http.Response {
				request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+serveImpatiently(t, handler), body)
				must(t, err)
				response, err := transport.RoundTrip(request)
				must(t, err)
				return response
			})
		})
	}
}

func TestASilentConnectionIsClosed(t *testing.T) {
	t.Parallel()
	const http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
	for name, sent := range map[string]string{
		"before any request":            "",
		"in its headers":                "GET / HTTP/1.1\r\nHost: a\r\n",
		"in a body that nobody reads":   "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n1",
		"after a request":               "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"after the settings of HTTP/2":  http2Preface + "\x00\x00\x00\x04\x00\x00\x00\x00\x00",
		"before the settings of HTTP/2": http2Preface,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := serveImpatiently(t, func(http.ResponseWriter, *http.Request) {})
			connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
			must(t, err)
			defer connection.Close()
			_, err = io.WriteString(connection, sent)
			must(t, errors.Join(err, connection.SetReadDeadline(time.Now().Add(patience))))
			if _, err := io.Copy(io.Discard, connection); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("it is still open")
			}
		})
	}
}

func TestABodyThatStopsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response) {
		never, end := io.Pipe()
		defer end.Close()
		outcome := make(chan error, 1)
		response := post(func(_ http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			outcome <- err
		}, io.MultiReader(strings.NewReader("the start"), never))
		defer response.Body.Close()
		if err := <-outcome; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("reading the body gave %v", err)
		}
	})
}

func TestAClientThatNeverReadsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response) {
		outcome := make(chan error, 1)
		response := post(func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 64<<20))
			outcome <- err
		}, nil)
		defer response.Body.Close()
		select {
		case err := <-outcome:
			if err == nil {
				t.Error("the whole reply fitted in the buffers, so nothing stalled")
			}
		case <-time.After(patience / 2):
			t.Error("the handler is still writing")
		}
	})
}

func TestASlowUploadAndAQuietWatchAreNotCut(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response) {
		const parts = 25
		body, upload := io.Pipe()
		go func() {
			defer upload.Close()
			for range parts {
				_, _ = io.WriteString(upload, "x")
				time.Sleep(short / 10)
			}
		}()
		response := post(func(w http.ResponseWriter, r *http.Request) {
			first, _ := io.CopyN(io.Discard, r.Body, 1)
			time.Sleep(short * 3 / 2) // the server's own delay is no stall
			rest, err := io.Copy(io.Discard, r.Body)
			_, _ = r.Body.Read(make([]byte, 1))
			fmt.Fprintln(w, first+rest, err)
			w.(http.Flusher).Flush()
			time.Sleep(3 * short)
			fmt.Fprintln(w, r.Context().Err())
		}, body)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if err != nil || string(reply) != fmt.Sprintln(parts, nil)+fmt.Sprintln(nil) {
			t.Errorf("the reply is %q, with the error %v", reply, err)
		}
	})
}

func TestASlowDownloadIsNotCut(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response) {
		const parts, part = 40, 1 << 20
		response := post(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, parts*part)) }, nil)
		defer response.Body.Close()
		for range parts {
			_, err := io.CopyN(io.Discard, response.Body, part)
			must(t, err)
			time.Sleep(short / 10)
		}
	})
}

func TestProgressDoesNotPutOffAHandlersDeadline(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, post func(http.HandlerFunc, io.Reader) *http.Response) {
		outcome := make(chan error, 1)
		response := post(func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 1<<20))
			set := make(chan error)
			go func() { set <- http.NewResponseController(w).SetWriteDeadline(time.Now().Add(short / 4)) }()
			for began := time.Now(); err == nil && time.Since(began) < patience/2; {
				_, err = w.Write(make([]byte, 1<<20))
			}
			if failed := <-set; failed != nil {
				t.Error(failed)
			}
			outcome <- err
		}, nil)
		defer response.Body.Close()
		read, _ := io.Copy(io.Discard, response.Body)
		if err := <-outcome; err == nil || read < 1<<20 {
			t.Errorf("the client read %d bytes, and the handler's last write gave %v", read, err)
		}
	})
}
