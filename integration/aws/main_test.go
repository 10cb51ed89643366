// Package aws tests stacks on AWS, against moto.
package aws

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
