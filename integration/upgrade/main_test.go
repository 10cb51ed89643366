// Package upgrade tests that the databases and backups of every released schema still open.
package upgrade

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
