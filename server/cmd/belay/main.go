// Command belay is the server and its command line.
package main

import (
	"os"

	"github.com/belay-run/belay/sdk/cli"
)

func main() { os.Exit(cli.Main(serveCommand(), restoreCommand())) }
