package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/belay-run/belay/internal/flagvalue"
)

// completeChoice has the shell offer a flag's words.
func completeChoice(command *cobra.Command, flag string, choice flagvalue.Choice) {
	completeFlag(command, flag, cobra.FixedCompletions(choice.Words, cobra.ShellCompDirectiveNoFileComp))
}

// pacing is the flags that bound an operation.
type pacing struct {
	timeout  time.Duration
	parallel int32
}

func (p *pacing) addFlags(command *cobra.Command) {
	command.Flags().DurationVar(&p.timeout, "timeout", 0, "fail the operation if it takes longer than this, such as 20m")
	command.Flags().Int32Var(&p.parallel, "parallel", 0, "work on at most `N` resources at once (default 256)")
}

func (p *pacing) timeoutMessage() *durationpb.Duration {
	if p.timeout == 0 {
		return nil
	}
	return durationpb.New(p.timeout)
}

// parsePairs reads the KEY=VALUE arguments of a repeated flag. Its errors quote
// no value, since one may be a secret.
func parsePairs(flag string, arguments []string) (map[string]string, error) {
	pairs := make(map[string]string, len(arguments))
	for i, argument := range arguments {
		key, value, ok := strings.Cut(argument, "=")
		if !ok || key == "" {
			return nil, usageError{fmt.Errorf("%s takes KEY=VALUE, and number %d is not of that form", flag, i+1)}
		}
		if !utf8.ValidString(argument) {
			return nil, usageError{fmt.Errorf("%s %q is not UTF-8 text", flag, key)}
		}
		if _, repeated := pairs[key]; repeated {
			return nil, usageError{fmt.Errorf("%s sets %q twice; keep one", flag, key)}
		}
		pairs[key] = value
	}
	return pairs, nil
}

// parseEnums reads names of an enum's values, in either case.
func parseEnums[Enum ~int32](flag string, names []string, known map[string]int32) ([]Enum, error) {
	var values []Enum
	for _, name := range names {
		number := known[strings.ToUpper(name)]
		if number == 0 {
			return nil, usageError{fmt.Errorf("%s %q is not one of %s", flag, name, strings.Join(enumNames(known), ", "))}
		}
		values = append(values, Enum(number))
	}
	return values, nil
}

func enumNames(known map[string]int32) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(name string) bool { return known[name] == 0 })
}
