package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/flagvalue"
)

// age is a flag for a length of time that may be days. It is nil until it is set.
type age struct{ *durationpb.Duration }

func (*age) Type() string { return "duration" }

func (a *age) String() string {
	if a.Duration == nil {
		return ""
	}
	return a.AsDuration().String()
}

func (a *age) Set(text string) error {
	length, ok := flagvalue.ParseDuration(text)
	if !ok {
		return errors.New("write a time such as 90m, 12h or 30d")
	}
	a.Duration = durationpb.New(length)
	return nil
}

// lifetime is the flags that give a stack or deployment a time to live.
type lifetime struct {
	length        age
	deleteResults bool
}

func (l *lifetime) addFlags(command *cobra.Command) {
	command.Flags().Var(&l.length, "ttl", "destroy it unattended after this long, such as 12h or 7d; 0 lifts that")
}

// message is nil if the time to live is to stay as it is.
func (l *lifetime) message() *belayv1.TimeToLive {
	if l.length.Duration == nil {
		return nil
	}
	return &belayv1.TimeToLive{Duration: l.length.Duration, DeleteResults: l.deleteResults}
}
