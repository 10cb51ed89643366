package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/backoff"
)

// Many network file systems are mounted so that a lock holds only on the machine that
// took it. A server on such a folder therefore also keeps rewriting a file that names it, as a heartbeat.
const (
	heartbeatEvery = 2 * time.Second
	// vacantAfter is how long that file must stay the same for its writer to count as dead.
	vacantAfter = 15 * time.Second
)

// occupy keeps servers on other machines off the folder. The caller holds the lock
// that keeps off those on this one. The results are as for [folder.lock].
func (f folder) occupy(ctx context.Context, host string) (occupied context.Context, leave func() error, err error) {
	if err := f.awaitVacancy(ctx, host); err != nil {
		return nil, nil, err
	}
	// Of two machines that find the folder vacant together, only one can link the file.
	err = f.writeHeartbeat(host, os.Link)
	if errors.Is(err, fs.ErrExist) {
		return nil, nil, f.inUse("a server on another machine")
	}
	if err != nil {
		return nil, nil, err
	}
	occupied, evict := context.WithCancel(ctx)
	// The heartbeat outlasts ctx, since a server that is told to stop still has work to record.
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	lost := make(chan error, 1)
	go func() {
		defer evict()
		lost <- f.keepHeartbeat(beating, host)
	}()
	return occupied, func() error {
		stop()
		if err := <-lost; err != nil {
			return err
		}
		return os.Remove(f.path(occupantFile))
	}, nil
}

// awaitVacancy removes the file of a dead server, and refuses a folder that has a live one.
// It looks for a change and not at a time, since the machines' clocks may differ.
func (f folder) awaitVacancy(ctx context.Context, host string) error {
	occupant, first, err := f.occupant()
	for began := time.Now(); err == nil && occupant != host && time.Since(began) < vacantAfter; {
		if err := backoff.Sleep(ctx, heartbeatEvery/2); err != nil {
			return err
		}
		var latest string
		occupant, latest, err = f.occupant()
		if err == nil && latest != first {
			return f.inUse("a server on " + occupant)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Remove(f.path(occupantFile))
}

// keepHeartbeat returns an error if another machine has taken the folder, as after a long freeze.
func (f folder) keepHeartbeat(ctx context.Context, host string) error {
	for backoff.Sleep(ctx, heartbeatEvery) == nil {
		occupant, _, err := f.occupant()
		if err == nil && occupant != host {
			return fmt.Errorf("a server on %s has taken over the data folder %s, so this one has stopped", occupant, f)
		}
		_ = f.writeHeartbeat(host, os.Rename) // an outage of the file system may pass
	}
	return nil
}

func (f folder) writeHeartbeat(host string, publish func(from, to string) error) error {
	return f.writeAtomically(occupantFile, host+" "+rand.Text(), publish)
}

func (f folder) occupant() (host, signature string, err error) {
	content, err := os.ReadFile(f.path(occupantFile))
	host, signature, _ = strings.Cut(string(content), " ")
	return host, signature, err
}
