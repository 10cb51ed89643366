// Command serve runs the mock OpenStack on this machine's loopback, and prints the
// command that makes a Belay target of it. POST /mock/open starts a further cloud.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/integration/openstackmock"
)

func main() {
	log.SetFlags(0)
	port := flag.String("port", "0", "the port to listen on, or 0 for a free one")
	flag.Parse()

	mux := http.NewServeMux()
	mux.Handle("/", openstackmock.New())
	mux.HandleFunc("POST /mock/open", func(w http.ResponseWriter, r *http.Request) {
		url := serve(r.Context(), "0", openstackmock.New())
		_ = json.NewEncoder(w).Encode(map[string]string{"result": url}) // fails only if the client has gone
	})
	settings := openstackmock.Settings(serve(context.Background(), *port, mux))
	command := []string{"belay target add mock --kind openstack"}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		command = append(command, "--set", key+"="+settings[key])
	}
	log.Print(strings.Join(command, " "))
	select {}
}

// serve returns the URL at which it has begun to serve.
func serve(ctx context.Context, port string, handler http.Handler) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		log.Fatal((&http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
	}()
	return "http://" + listener.Addr().String()
}
