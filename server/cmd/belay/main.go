// Command belay is the server and its command line.
package main

import (
	"os"
	"runtime/debug"

	"github.com/belay-run/belay/sdk/cli"
)

func main() {
	// Go's default lets a large stack's heap grow to twice what is in use.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(30)
	}
	os.Exit(cli.Main(serveCommand(), restoreCommand()))
}
