package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// inherited lists the only variables of the server's environment that a script gets.
// The others may hold the database's password and a cloud's keys.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER",
	"LD_LIBRARY_PATH", "MODULEPATH", "SLURM_CONF", "SLURM_CONF_SERVER",
}

// Local is this machine, as the user that the server runs as.
type Local struct {
	// LoginShell runs scripts in `bash -l`, which reads the user's profile.
	LoginShell bool
}

// Run implements Host.
func (l Local) Run(ctx context.Context, script string) (Result, error) {
	words := shellCommand(l.LoginShell)
	trip := newExchange()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(inherited, name)
	})
	command.Stdin = trip.input("cd 2>/dev/null\n" + script)
	command.Stdout = &trip.stdout
	command.Stderr = &trip.stderr
	// Ctrl-C at the server's terminal must not reach a submission.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.WaitDelay = time.Second
	if err := command.Start(); err != nil {
		return Result{}, &ConnectError{Err: fmt.Errorf("start a shell: %w", err)}
	}
	return trip.result(command.Wait())
}

// Files implements Host.
func (Local) Files(_ context.Context, use func(Files) error) error { return use(localFiles{}) }

type localFiles struct{}

func (localFiles) Open(path string) (io.ReadCloser, error) { return os.Open(path) }
func (localFiles) Lstat(path string) (fs.FileInfo, error)  { return os.Lstat(path) }

func (localFiles) Create(path string, mode fs.FileMode) (io.WriteCloser, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(mode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (localFiles) ReadDir(path string) ([]fs.FileInfo, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdir(0)
}
