package settings

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/belay-run/belay/internal/flagvalue"
)

// parsed is a flag whose text a function reads.
type parsed[T any] struct {
	into       *T
	kind, text string
	parse      func(string) (T, error)
}

func (p *parsed[T]) Type() string   { return p.kind }
func (p *parsed[T]) String() string { return p.text }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	*p.into, err = p.parse(text)
	return err
}

// Count is a flag that takes a number from 1 to most. Its default is what into holds.
func Count(into *int, most int) pflag.Value {
	return &parsed[int]{into, "number", strconv.Itoa(*into), func(text string) (int, error) {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 || count > most {
			return 0, fmt.Errorf("write a whole number from 1 to %d", most)
		}
		return count, nil
	}}
}

// Lifetime is a flag for how long something is kept. Its default is "forever", which sets zero.
func Lifetime(into *time.Duration) pflag.Value {
	const forever = "forever"
	return &parsed[time.Duration]{into, "duration", forever, func(text string) (time.Duration, error) {
		if text == forever {
			return 0, nil
		}
		length, ok := flagvalue.ParseDuration(text)
		// Zero is refused, since some would mean "keep nothing" by it and others "no limit".
		if !ok || length == 0 {
			return 0, errors.New("write a time such as 12h or 90d, or forever")
		}
		return length, nil
	}}
}
