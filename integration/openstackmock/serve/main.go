// Command serve runs the mock OpenStack on a free port of this machine, and prints
// the command that makes a Belay target of it.
package main

import (
	"context"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/belay-run/belay/integration/openstackmock"
)

func main() {
	log.SetFlags(0)
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	settings, command := openstackmock.Settings("http://"+listener.Addr().String()), "belay target add mock --kind openstack"
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		command += " --set " + key + "=" + settings[key]
	}
	log.Print(command)
	log.Fatal((&http.Server{Handler: openstackmock.New(), ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
