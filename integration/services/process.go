package services

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// process says how to run a service without Docker.
type process struct {
	program string
	// folders is a glob of where to look in after the repository's .cache and PATH.
	folders string
	// prepare fills a scratch folder and returns the server's command, to
	// listen on the port. program is the absolute path that was found.
	prepare    func(ctx context.Context, program, scratch, port string) (*exec.Cmd, error)
	stopSignal string
}

// keeper runs a server until it exits or the keeper's input closes, then removes
// the scratch folder. The input closes however the tests end, even by kill -9.
// A server that hangs as it stops, as slurmctld can, is killed after 30 seconds.
const keeper = `
scratch=$1 signal=$2; shift 2
exec 3<&0
"$@" </dev/null 3<&- &
server=$!
{ read -r _ <&3; kill -s "$signal" "$server"; sleep 30; kill -s KILL "$server"; } >/dev/null 2>&1 &
watcher=$!
wait "$server"
kill "$watcher" 2>/dev/null
rm -rf "$scratch"
`

var errExited = errors.New("it exited")

func (s *service) startProcess(ctx context.Context) (started instance, err error) {
	program, err := s.findProgram()
	if err != nil {
		return instance{}, err
	}
	// Someone else may take the port between our choosing it and its use.
	for range 3 {
		started, err = s.launch(ctx, program)
		if !errors.Is(err, errExited) {
			break
		}
	}
	return started, err
}

func (s *service) launch(ctx context.Context, program string) (instance, error) {
	port, err := freePort(ctx)
	if err != nil {
		return instance{}, err
	}
	scratch, err := os.MkdirTemp("", "belay-"+s.name+"-")
	if err != nil {
		return instance{}, err
	}
	server, err := s.process.prepare(ctx, program, scratch, port)
	if err != nil {
		return instance{}, errors.Join(err, os.RemoveAll(scratch))
	}
	log, err := os.Create(filepath.Join(scratch, "log"))
	if err != nil {
		return instance{}, errors.Join(err, os.RemoveAll(scratch))
	}
	defer func() { _ = log.Close() }()

	server.Path = "/bin/sh"
	server.Args = append([]string{"sh", "-c", keeper, "sh", scratch, s.process.stopSignal}, server.Args...)
	server.Dir = scratch
	server.Stdout = log
	server.Stderr = log
	lifeline, err := startWithLifeline(server)
	if err != nil {
		return instance{}, errors.Join(err, os.RemoveAll(scratch))
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	exited := make(chan error, 1)
	go func() {
		exited <- server.Wait()
		giveUp(errExited)
	}()
	stop := func() error {
		_ = lifeline.Close()
		return <-exited
	}

	address := net.JoinHostPort(loopback, port)
	if err := s.await(ctx, address); err != nil {
		_ = stop()
		printed, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<16))
		return instance{}, fmt.Errorf("start %s: %w\n%s", program, err, printed)
	}
	return instance{address, stop}, nil
}

// startWithLifeline starts a command whose input closes when this process ends. It
// gets a process group of its own, so that Ctrl-C does not cut its clean-up short.
func startWithLifeline(command *exec.Cmd) (io.WriteCloser, error) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.SysProcAttr.Setpgid = true
	lifeline, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	return lifeline, command.Start()
}

func (s *service) findProgram() (string, error) {
	cached := filepath.Join(".cache", s.name, "bin", s.process.program)
	candidates := []string{filepath.Join(repositoryRoot(), cached), s.process.program}
	if s.process.folders != "" {
		installed, _ := filepath.Glob(filepath.Join(s.process.folders, s.process.program))
		slices.Reverse(installed) // newest first
		candidates = append(candidates, installed...)
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s is %w in %s or on PATH; .ci/run shows how to install it",
		s.process.program, errUnavailable, filepath.Dir(cached))
}

// repositoryRoot returns the nearest folder with a go.mod, or else "/".
func repositoryRoot() string {
	folder, _ := os.Getwd()
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
	}
	return folder
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}
