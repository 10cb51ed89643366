package hpc

import (
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

var errNoLogin = &host.ConnectError{Refused: true, Err: remedy.Attach(errors.New(
	"it has no login. Attach your own, or give it a user and a key for all to share"),
	remedy.LogIn.Remedy())}

// noLogin is the host of a target that has no login of its own.
type noLogin struct{}

func (noLogin) Run(context.Context, string) (host.Result, error)    { return host.Result{}, errNoLogin }
func (noLogin) Files(context.Context, func(host.Files) error) error { return errNoLogin }
