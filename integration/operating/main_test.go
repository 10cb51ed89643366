// Package operating tests the server itself: crashes, replicas, backups, limits, telemetry, packaging and the manual.
package operating

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
