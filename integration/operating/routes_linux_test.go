package operating

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	byteorder "encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/belay-run/belay/integration/harness"
)

// publicRPCs and otherRoutes are all that the server serves besides the methods that need a token.
// TestEveryRouteIsWalked holds them to that.
var (
	publicRPCs = []string{
		"/belay.v1.SignInService/RedeemSignInCode", "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	}
	otherRoutes = []string{"/signal/a/b", "/guest/signal/a", "/guest/metrics", "/healthz", "/readyz", "/", "/assets/a.js", "/no/such/page"}
)

// everyRoute returns the URLs of a server that was started with --metrics-listen.
func everyRoute(s *harness.Server) (urls []string) {
	for _, method := range harness.EveryMethod() {
		urls = append(urls, fmt.Sprint(s.URL, "/", method.Parent().FullName(), "/", method.Name()))
	}
	for _, path := range append(publicRPCs, otherRoutes...) {
		urls = append(urls, s.URL+path)
	}
	metrics := regexp.MustCompile(`http://\S+/metrics`)
	harness.Eventually(s.T, "the address of the metrics", func() bool { return metrics.MatchString(s.Log.String()) })
	return append(urls, metrics.FindString(s.Log.String()))
}

func TestEveryRouteIsWalked(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--metrics-listen", "127.0.0.1:0", "--log-level", "debug")
	urls := everyRoute(s)
	harness.Eventually(t, "the last route", func() bool { return strings.Contains(s.Log.String(), "GET /readyz") })
	served, unwalked := http.NewServeMux(), map[string]bool{}
	for _, found := range regexp.MustCompile(`(?m)routing pattern="?([^"\n]+)`).FindAllStringSubmatch(s.Log.String(), -1) {
		served.Handle(found[1], http.NotFoundHandler())
		unwalked[found[1]] = true
	}
	if !unwalked["/"] || !unwalked["GET /metrics"] {
		t.Fatalf("the log should have the routes of both listeners, and has %v", unwalked)
	}
	for _, url := range urls {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
			_, pattern := served.Handler(httptest.NewRequestWithContext(t.Context(), method, url, nil))
			delete(unwalked, pattern)
		}
	}
	for pattern := range unwalked {
		t.Errorf("no test walks %s. Add it to otherRoutes", pattern)
	}

	// Only a router logs its routes.
	harness.Must(t, filepath.WalkDir("../../server", func(file string, _ fs.DirEntry, err error) error {
		isServer := strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") && filepath.Base(file) != "router.go"
		if isServer && regexp.MustCompile(`http\.(\w*ServeMux|Handle|HandleFunc)\b`).MatchString(harness.Read(t, file)) {
			t.Errorf("%s adds routes without the package router", file)
		}
		return err
	}))
}

// zeros returns gzip that inflates to so many MiB, at a thousandth of that size.
func zeros(t *testing.T, mebibytes int) []byte {
	var one bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&one, gzip.BestCompression)
	harness.Must(t, err)
	_, err = compressor.Write(make([]byte, 1<<20))
	harness.Must(t, errors.Join(err, compressor.Close()))
	return bytes.Repeat(one.Bytes(), mebibytes)
}

func framed(flags byte, message []byte) []byte {
	return append(byteorder.BigEndian.AppendUint32([]byte{flags}, uint32(len(message))), message...)
}

// probe is a request, less its URL.
type probe struct {
	name, method, query string
	header              http.Header
	body                []byte
}

// inEveryProtocol returns the ways to send a compressed message.
func inEveryProtocol(compressed []byte) []probe {
	post := func(contentType, encodingHeader string, body []byte) probe {
		header := http.Header{"Content-Type": {contentType}, encodingHeader: {"gzip"}}
		return probe{name: contentType, method: http.MethodPost, header: header, body: body}
	}
	return []probe{
		post("application/proto", "Content-Encoding", compressed),
		post("application/connect+proto", "Connect-Content-Encoding", framed(1, compressed)),
		post("application/grpc", "Grpc-Encoding", framed(1, compressed)),
		post("application/grpc-web", "Grpc-Encoding", framed(1, compressed)),
	}
}

func cleartextHTTP2(t *testing.T) *http.Client {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// send returns the whole reply as text, with its headers and trailers.
func (p probe) send(t *testing.T, client *http.Client, url, token string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, p.method, url+p.query, bytes.NewReader(p.body))
	harness.Must(t, err)
	request.Header = p.header.Clone()
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		t.Fatalf("%s to %s got no reply: %.300v", p.name, url, err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return fmt.Sprint(response.Status, response.Header, string(reply), response.Trailer)
}

func TestNoRouteSpendsMemoryOnACallerWithNoToken(t *testing.T) {
	t.Parallel()
	s := startCapped(t, 1<<30, "--metrics-listen", "127.0.0.1:0")
	before := peakMemory(s)
	probes := append(inEveryProtocol(zeros(t, 7000)), inEveryProtocol(zeros(t, 100))...)
	put := probes[0]
	put.method = http.MethodPut
	probes = append(probes, put, probe{
		name: "a GET", method: http.MethodGet, header: http.Header{},
		query: "?encoding=proto&compression=gzip&base64=1&message=" + base64.RawURLEncoding.EncodeToString(zeros(t, 30)),
	})
	client := cleartextHTTP2(t)
	for _, url := range everyRoute(s) {
		for _, p := range probes {
			p.send(t, client, url, "")
		}
	}
	harness.WantText(t, probes[0].send(t, client, s.URL+"/grpc.health.v1.Health/Check", ""), "resource_exhausted")
	if grown := peakMemory(s) - before; grown > 64<<20 {
		t.Errorf("the server grew by %d MiB", grown>>20)
	}
	s.OK("stack", "list")
}

func TestNoMethodDecodesARequestThatIsTooLarge(t *testing.T) {
	t.Parallel()
	s := startCapped(t, memoryCap)
	client := cleartextHTTP2(t)
	probes := inEveryProtocol(zeros(t, 7000))
	for i, method := range harness.EveryMethod() {
		// The protocols take turns. A unary method has all but Connect's for streams.
		p := probes[i%len(probes)]
		if streams := method.IsStreamingClient() || method.IsStreamingServer(); streams {
			p = probes[1]
		} else if p.name == probes[1].name {
			p = probes[0]
		}
		harness.WantText(t, p.send(t, client, fmt.Sprint(s.URL, "/", method.Parent().FullName(), "/", method.Name()), s.Token),
			"larger than")
	}

	// Each of these is within the limit on bytes, and decodes to gigabytes of empty files.
	const validate, files = "/belay.v1.StackService/ValidateTemplate", 30_000_000
	emptyFile := protowire.AppendBytes(protowire.AppendTag(nil, 2, protowire.BytesType), nil)
	for contentType, body := range map[string][]byte{
		"application/proto": protowire.AppendBytes(protowire.AppendTag(nil, 2, protowire.BytesType), bytes.Repeat(emptyFile, files)),
		"application/json":  []byte(`{"bundle": {"files": [` + strings.Repeat("{},", files) + "{}]}}"),
	} {
		p := probe{name: contentType, method: http.MethodPost, header: http.Header{"Content-Type": {contentType}}, body: body}
		harness.WantText(t, p.send(t, client, s.URL+validate, s.Token), "more than 1000000 values")
	}
}

func TestEveryRouteClosesAConnectionWhoseBodyNeverComes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--metrics-listen", "127.0.0.1:0")
	var waiting sync.WaitGroup
	for _, url := range everyRoute(s) {
		address, path, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
		for _, token := range []string{"none", s.Token} {
			connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
			harness.Must(t, err)
			_, err = fmt.Fprintf(connection, "POST /%s HTTP/1.1\r\nHost: belay\r\nAuthorization: Bearer %s\r\n"+
				"Content-Type: application/grpc-web\r\nContent-Length: 100\r\n\r\n\x00", path, token)
			harness.Must(t, errors.Join(err, connection.SetReadDeadline(time.Now().Add(harness.Patience))))
			waiting.Go(func() {
				defer connection.Close()
				if _, err := io.Copy(io.Discard, connection); errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("a stalled request to %s is still open", url)
				}
			})
		}
	}
	waiting.Wait()
}
