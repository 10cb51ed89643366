// Package flagvalue reads the kinds of flag that both the server and the CLI have.
package flagvalue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Choice is a flag that takes one of a few words.
type Choice struct {
	// Value is the default until the flag is set.
	Value string
	// Words are the allowed values, in lower case.
	Words []string
	// AnyCase also accepts capitals, in which an environment variable is often written.
	AnyCase bool
}

func (c *Choice) String() string { return c.Value }

// Type is what the help shows after the flag's name.
func (c *Choice) Type() string { return strings.Join(c.Words, "|") }

// Set refuses a word that is not allowed. Its error does not quote the word.
func (c *Choice) Set(word string) error {
	if c.AnyCase {
		word = strings.ToLower(word)
	}
	if !slices.Contains(c.Words, word) {
		return fmt.Errorf("choose %s", strings.Join(c.Words, " or "))
	}
	c.Value = word
	return nil
}

// ParseDuration reads what [time.ParseDuration] does, or a whole number of days such as "30d".
// It reports false for anything else, and for a negative length.
func ParseDuration(text string) (length time.Duration, ok bool) {
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 16) // so few days cannot overflow a Duration
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	length, err := time.ParseDuration(text)
	return length, err == nil && length >= 0
}
