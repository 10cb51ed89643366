// Package access tests tokens, roles, logins, secrets and the audit trail.
package access

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
