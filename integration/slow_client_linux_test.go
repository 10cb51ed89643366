package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// begun sends the start of a request, and leaves its connection open.
func (s *server) begun(format string, args ...any) net.Conn {
	s.t.Helper()
	connection, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	must(s.t, err)
	s.t.Cleanup(func() { _ = connection.Close() })
	_, err = fmt.Fprintf(connection, format, args...)
	must(s.t, err)
	return connection
}

// isOpen is for a connection that has been sent no reply.
func isOpen(connection net.Conn) bool {
	_ = connection.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	_, err := connection.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// bulky returns a template of 9 MB that does not compress. At a limit of 1 GiB, work on it runs alone.
func bulky() *belayv1.StackSpec {
	var text strings.Builder
	for text.Len() < 9<<20 {
		text.WriteString("# " + rand.Text() + rand.Text() + "\n")
	}
	return specOf(text.String() + "Resources: {}")
}

// wantLargeWorkDone allows less than the minute after which a silent client is cut off anyway.
func (s *server) wantLargeWorkDone() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 40*time.Second)
	defer cancel()
	if _, err := s.client.Stacks.PlanStack(ctx, &belayv1.PlanStackRequest{Stack: "other", Spec: bulky()}); err != nil {
		s.t.Fatalf("large work gave %v", err)
	}
}

const rpcHead = "POST /belay.v1.%s HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer %s\r\nConnection: close\r\n" +
	"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"

func TestASlowReaderHoldsUpNoLargeWork(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	created, err := s.client.Stacks.CreateStack(t.Context(), &belayv1.CreateStackRequest{Stack: "large", Spec: bulky()})
	must(t, err)
	s.await(created.GetOperation().GetId(), belayv1.Operation_SUCCEEDED)
	const request = `{"stack": "large", "includeBundle": true}`
	reader := s.begun(rpcHead+request, "StackService/GetRevision", s.as("viewer", "--role", "viewer").token, len(request))
	must(t, reader.(*net.TCPConn).SetReadBuffer(128<<10))
	status := make([]byte, len("HTTP/1.1 200"))
	_, err = io.ReadFull(reader, status)
	must(t, err)
	wantText(t, string(status), "200")

	s.wantLargeWorkDone()
	if rest, err := io.Copy(io.Discard, reader); err != nil || rest < 9<<20 {
		t.Errorf("the reader was in nobody's way, and yet got %d bytes and %v", rest, err)
	}
}

func TestASlowSenderHoldsUpNoLargeWork(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	// The buffers for this are more than large requests share.
	const sent = 80 << 20
	sender := s.begun(rpcHead, "StackService/ValidateTemplate", s.as("viewer", "--role", "viewer").token, sent+1)
	_, err := sender.Write(make([]byte, sent))
	must(t, err)
	if !isOpen(sender) {
		t.Fatal("the server is not waiting for the last byte")
	}
	s.wantLargeWorkDone()
	if isOpen(sender) {
		t.Error("the sender is still connected, so it was never in the way")
	}
}

func TestIdleCallersWithNoTokenKeepNobodyOut(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	s.begin("stack", "up", "w", "-f", template(t, awsWait))
	url, _ := s.handleURLs("w")
	const head = "POST %s HTTP/1.1\r\nHost: belay\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n{"
	// These are more than a pool holds, whatever they declare.
	for _, path := range []string{"/signal/a/b", "/grpc.health.v1.Health/Check", strings.TrimPrefix(url, s.url)} {
		var last net.Conn
		// The short ones fill any gap that the long ones leave.
		for _, length := range []int{128 << 10, 2} {
			for range 700 {
				last = s.begun(head, path, length)
			}
		}
		if !isOpen(last) {
			t.Fatalf("the server is not waiting for a body at %s", path)
		}
		send(t, http.MethodGet, s.url+"/readyz", "", http.StatusOK)
		send(t, http.MethodGet, s.url+"/", "", http.StatusOK)
		send(t, http.MethodPut, url, signalBody("SUCCESS", "a", ""), http.StatusOK)
		send(t, http.MethodPut, s.url+"/signal/a/b", "{}", http.StatusForbidden)
		check := probe{name: "a check", method: http.MethodPost, header: http.Header{"Content-Type": {"application/json"}}, body: []byte("{}")}
		wantText(t, check.send(t, http.DefaultClient, s.url+"/grpc.health.v1.Health/Check", ""), "SERVING")
	}
}

func TestABodyWithNoTokenCannotTrickleForEver(t *testing.T) {
	t.Parallel()
	s := start(t)
	sender := s.begun(rpcHead, "SignInService/RedeemSignInCode", "none", 10_000)
	began := time.Now()
	for ; isOpen(sender); time.Sleep(200 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatal("the server is still reading")
		}
		_, _ = io.WriteString(sender, " ") // isOpen tells if this failed
	}
	if took := time.Since(began); took < 5*time.Second {
		t.Errorf("the request ended after only %s", took)
	}
}
