package harness

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-run/belay/integration/services"
	belay "github.com/belay-run/belay/sdk/go"
)

// Server is a `belay serve` process, with the means to talk to it.
type Server struct {
	T       *testing.T
	program string
	Data    string // the data folder
	// Flags and Env may be changed for the next [Server.Restart].
	Flags []string
	Env   []string

	URL     string
	Token   string // an admin's, unless the server came from [Server.As]
	Client  *belay.Client
	Process *exec.Cmd
	Exited  chan struct{} // closed once Process has ended
	Log     SyncBuffer    // the standard error of all its starts
}

// Start runs a server on SQLite, or whatever the flags say, until the test ends.
func Start(t *testing.T, flags ...string) *Server {
	t.Helper()
	return StartIn(t, t.TempDir(), nil, flags...)
}

// StartIn is [Start] with a given data folder and further environment variables.
func StartIn(t *testing.T, data string, env []string, flags ...string) *Server {
	t.Helper()
	if raceBinary != "" && inRaceSample(t) {
		return launch(t, raceBinary, data, env, flags)
	}
	return launch(t, Binary, data, env, flags)
}

// StartPlain is [StartIn] for a test that measures time or memory, both of which the race detector multiplies.
func StartPlain(t *testing.T, data string, env []string, flags ...string) *Server {
	t.Helper()
	return launch(t, Binary, data, env, flags)
}

func launch(t *testing.T, program, data string, env, flags []string) *Server {
	t.Helper()
	s := &Server{T: t, program: program, Data: data, Env: env, Flags: flags, URL: "http://127.0.0.1:0"}
	t.Cleanup(func() {
		s.Kill()
		if strings.Contains(s.Log.String(), "WARNING: DATA RACE") {
			t.Error("the server has a data race, which its log shows")
		}
		if t.Failed() {
			t.Logf("the log of %s:\n%s", s.URL, s.Log.String())
		} else if log := s.Log.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "panic") {
			t.Errorf("the server logged a fault:\n%s", log)
		}
	})
	s.Restart()
	return s
}

// OnBothDatabases runs a test with the flags that select each.
func OnBothDatabases(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Run("sqlite", func(t *testing.T) { test(t) })
	t.Run("postgres", func(t *testing.T) { test(t, "--database-url", services.Postgres(t)) })
}

// Restart starts the server again at the same address, after it has ended.
func (s *Server) Restart() {
	s.T.Helper()
	urlFile := filepath.Join(s.Data, "server.url")
	if err := os.Remove(urlFile); !errors.Is(err, fs.ErrNotExist) {
		Must(s.T, err)
	}
	args := append([]string{"serve", "--data", s.Data, "--listen", strings.TrimPrefix(s.URL, "http://")}, s.Flags...)
	s.Process = commandOf(context.Background(), s.program, s.Env, args)
	s.Process.Stderr = &s.Log
	Must(s.T, s.Process.Start())
	process, exited := s.Process, make(chan struct{})
	s.Exited = exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	Eventually(s.T, "the server to start", func() bool {
		select {
		case <-exited:
			s.T.Fatalf("the server exited:\n%s", s.Log.String())
		default:
		}
		_, err := os.Stat(urlFile)
		return err == nil
	})
	s.URL = strings.TrimSpace(Read(s.T, urlFile))
	s.Token = strings.TrimSpace(Read(s.T, filepath.Join(s.Data, "admin.token")))
	var err error
	s.Client, err = belay.New(belay.Config{Server: s.URL, Token: s.Token})
	Must(s.T, err)
}

// Signal sends a signal to the server's process.
func (s *Server) Signal(signal syscall.Signal) {
	s.T.Helper()
	Must(s.T, s.Process.Process.Signal(signal))
}

// Kill is kill -9.
func (s *Server) Kill() {
	if s.Exited != nil {
		_ = s.Process.Process.Kill() // it may have ended already
		<-s.Exited
	}
}

// Terminate asks the server to stop, and waits until it has.
func (s *Server) Terminate() {
	s.Signal(syscall.SIGTERM)
	<-s.Exited
}
