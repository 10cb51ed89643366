//go:build bench

// Package bench times Belay against its peers. integration/bench.sh runs it.
package bench

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
