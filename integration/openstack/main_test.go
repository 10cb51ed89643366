// Package openstack tests Heat stacks, scaling and healing, against the mock OpenStack.
package openstack

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
