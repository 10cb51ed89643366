package services

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/integration/openstackmock"
)

// The mock is built from this repository, so it has no image and is always a process.
var openStack = &service{
	name:    "openstack",
	process: process{program: "go", prepare: buildOpenStack, stopSignal: "TERM"},
	ping:    func(ctx context.Context, address string) error { return openstackmock.Ping(ctx, "http://"+address) },
}

// OpenStack returns a mock cloud that no other test has.
func OpenStack(t testing.TB) openstackmock.Remote {
	t.Helper()
	url, err := openstackmock.Open(t.Context(), "http://"+openStack.address(t))
	if err != nil {
		t.Fatalf("open a cloud in the mock OpenStack: %v", err)
	}
	return openstackmock.Remote{URL: url, Fail: t.Fatal}
}

func buildOpenStack(ctx context.Context, program, scratch, port string) (*exec.Cmd, error) {
	binary := filepath.Join(scratch, "openstackmock")
	build := exec.CommandContext(ctx, program, "build", "-o", binary, "./integration/openstackmock/serve")
	build.Dir = repositoryRoot()
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the mock OpenStack: %w\n%s", err, printed)
	}
	return exec.Command(binary, "-port", port), nil //nolint:noctx // Its keeper stops it.
}
