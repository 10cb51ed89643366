// Package stacks tests the life of a stack, its inputs, its signals and the API, on the local target.
package stacks

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
