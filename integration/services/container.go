package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"time"

	docker "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

const (
	postgresImageVariable = "BELAY_TEST_POSTGRES_IMAGE"
	motoImageVariable     = "BELAY_TEST_MOTO_IMAGE"
	hostOverrideVariable  = "TESTCONTAINERS_HOST_OVERRIDE"
)

// container says how to run a service in Docker.
type container struct {
	image         string
	imageVariable string
	port          string
	environment   map[string]string
	arguments     []string
}

func (s *service) startContainer(ctx context.Context) (instance, error) {
	if err := confineToLoopback(); err != nil {
		return instance{}, err
	}
	if err := pingEngine(ctx); err != nil {
		return instance{}, fmt.Errorf("no Docker engine answers: %w", err)
	}
	started, err := testcontainers.Run(ctx, cmp.Or(os.Getenv(s.container.imageVariable), s.container.image),
		testcontainers.WithEnv(s.container.environment),
		testcontainers.WithCmd(s.container.arguments...),
		testcontainers.WithExposedPorts(s.container.port),
		testcontainers.WithHostConfigModifier(func(host *docker.HostConfig) {
			host.PortBindings = network.PortMap{
				network.MustParsePort(s.container.port): {{HostIP: netip.MustParseAddr(loopback)}},
			}
		}),
	)
	if err != nil {
		return instance{}, errors.Join(err, testcontainers.TerminateContainer(started))
	}

	// Remove the container if this process dies. Ryuk does the same, but does not run on every engine.
	//nolint:noctx // It must outlive the tests.
	remover := exec.Command("/bin/sh", "-c", `read -r _ || docker rm --force --volumes "$1"`, "sh", started.GetContainerID())
	lifeline, err := startWithLifeline(remover)
	if err != nil {
		return instance{}, errors.Join(err, testcontainers.TerminateContainer(started))
	}
	stop := func() error {
		err := testcontainers.TerminateContainer(started, testcontainers.StopTimeout(0))
		_, _ = fmt.Fprintln(lifeline, "stopped")
		return errors.Join(err, remover.Wait())
	}

	address, err := started.PortEndpoint(ctx, s.container.port, "")
	if host, _, _ := net.SplitHostPort(address); err == nil && host != loopback {
		err = fmt.Errorf("the container is at %s, and tests connect only to %s", address, loopback)
	}
	if err == nil {
		err = s.awaitContainer(ctx, started, address)
	}
	if err != nil {
		return instance{}, errors.Join(err, stop())
	}
	return instance{address, stop}, nil
}

// awaitContainer is await, but gives up as soon as the container has exited.
func (s *service) awaitContainer(ctx context.Context, started testcontainers.Container, address string) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
			if state, err := started.State(ctx); err == nil && !state.Running {
				giveUp(fmt.Errorf("%w with the code %d", errExited, state.ExitCode))
			}
		}
	}()
	return s.await(ctx, address)
}

// confineToLoopback must come before any use of testcontainers. Left to guess, testcontainers
// may decide that it is inside a container and probe the default gateway.
func confineToLoopback() error {
	if host := os.Getenv(hostOverrideVariable); host != "" && host != loopback {
		return fmt.Errorf("%s is %s, and tests connect only to %s; unset it", hostOverrideVariable, host, loopback)
	}
	if engine := os.Getenv("DOCKER_HOST"); engine != "" {
		if at, err := url.Parse(engine); err != nil || at.Scheme != "unix" && at.Hostname() != loopback && at.Hostname() != "localhost" {
			return fmt.Errorf("DOCKER_HOST is %s, and tests use only an engine on this machine; unset it", engine)
		}
	}
	if os.Getenv(postgresImageVariable) != "" || os.Getenv(motoImageVariable) != "" {
		// Whoever needs local images cannot pull Ryuk's either.
		if err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"); err != nil {
			return err
		}
	}
	return os.Setenv(hostOverrideVariable, loopback)
}

func pingEngine(ctx context.Context) (err error) {
	// testcontainers panics when it finds no socket.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	engine, err := testcontainers.NewDockerProvider()
	if err != nil {
		return err
	}
	return engine.Health(ctx)
}
