package operating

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
	"github.com/belay-run/belay/integration/harness"
)

// begun sends the start of a request, and leaves its connection open.
func begun(s *harness.Server, format string, args ...any) net.Conn {
	s.T.Helper()
	connection, err := new(net.Dialer).DialContext(s.T.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
	harness.Must(s.T, err)
	s.T.Cleanup(func() { _ = connection.Close() })
	_, err = fmt.Fprintf(connection, format, args...)
	harness.Must(s.T, err)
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
	return harness.SpecOf(text.String() + "Resources: {}")
}

// wantLargeWorkDone allows less than the minute after which a silent client is cut off anyway.
func wantLargeWorkDone(s *harness.Server) {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), 40*time.Second)
	defer cancel()
	if _, err := s.Client.Stacks.PlanStack(ctx, &belayv1.PlanStackRequest{Stack: "other", Spec: bulky()}); err != nil {
		s.T.Fatalf("large work gave %v", err)
	}
}

const rpcHead = "POST /belay.v1.%s HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer %s\r\nConnection: close\r\n" +
	"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"

func TestASlowReaderHoldsUpNoLargeWork(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	created, err := s.Client.Stacks.CreateStack(t.Context(), &belayv1.CreateStackRequest{Stack: "large", Spec: bulky()})
	harness.Must(t, err)
	s.Await(created.GetOperation().GetId(), belayv1.Operation_SUCCEEDED)
	const request = `{"stack": "large", "includeBundle": true}`
	reader := begun(s, rpcHead+request, "StackService/GetRevision", s.As("viewer", "--role", "viewer").Token, len(request))
	harness.Must(t, reader.(*net.TCPConn).SetReadBuffer(128<<10))
	status := make([]byte, len("HTTP/1.1 200"))
	_, err = io.ReadFull(reader, status)
	harness.Must(t, err)
	harness.WantText(t, string(status), "200")

	wantLargeWorkDone(s)
	if rest, err := io.Copy(io.Discard, reader); err != nil || rest < 9<<20 {
		t.Errorf("the reader was in nobody's way, and yet got %d bytes and %v", rest, err)
	}
}

func TestASlowSenderHoldsUpNoLargeWork(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	// The buffers for this are more than large requests share.
	const sent = 80 << 20
	sender := begun(s, rpcHead, "StackService/ValidateTemplate", s.As("viewer", "--role", "viewer").Token, sent+1)
	_, err := sender.Write(make([]byte, sent))
	harness.Must(t, err)
	if !isOpen(sender) {
		t.Fatal("the server is not waiting for the last byte")
	}
	wantLargeWorkDone(s)
	if isOpen(sender) {
		t.Error("the sender is still connected, so it was never in the way")
	}
}

func TestIdleCallersWithNoTokenKeepNobodyOut(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30)
	s.Begin("stack", "up", "w", "-f", harness.Template(t, harness.AWSWait))
	url, _ := s.HandleURLs("w")
	const head = "POST %s HTTP/1.1\r\nHost: belay\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n{"
	// These are more than a pool holds, whatever they declare.
	for _, path := range []string{"/signal/a/b", "/grpc.health.v1.Health/Check", strings.TrimPrefix(url, s.URL)} {
		var last net.Conn
		// The short ones fill any gap that the long ones leave.
		for _, length := range []int{128 << 10, 2} {
			for range 700 {
				last = begun(s, head, path, length)
			}
		}
		if !isOpen(last) {
			t.Fatalf("the server is not waiting for a body at %s", path)
		}
		harness.Send(t, http.MethodGet, s.URL+"/readyz", "", http.StatusOK)
		harness.Send(t, http.MethodGet, s.URL+"/", "", http.StatusOK)
		harness.Send(t, http.MethodPut, url, harness.SignalBody("SUCCESS", "a", ""), http.StatusOK)
		harness.Send(t, http.MethodPut, s.URL+"/signal/a/b", "{}", http.StatusForbidden)
		check := probe{name: "a check", method: http.MethodPost, header: http.Header{"Content-Type": {"application/json"}},
			body: []byte("{}")}
		harness.WantText(t, check.send(t, http.DefaultClient, s.URL+"/grpc.health.v1.Health/Check", ""), "SERVING")
	}
}

func TestABodyWithNoTokenCannotTrickleForEver(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	sender := begun(s, rpcHead, "SignInService/RedeemSignInCode", "none", 10_000)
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
