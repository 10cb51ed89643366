// Package hpc tests deployments and jobs, against a real Slurm behind a real sshd.
package hpc

import (
	"os"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
