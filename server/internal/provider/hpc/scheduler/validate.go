package scheduler

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

const (
	// maxScript is Slurm's default max_script_size.
	maxScript = 4 << 20
	// maxTasks keeps an array's status to a size that can be stored at each change.
	maxTasks = 100_000
)

// Problem is something wrong with one field of a job. It does not quote the
// value, which may be a secret.
type Problem struct{ Field, Message string }

// Validate finds what no cluster would take. Empty fields are no problem.
func (j Job) Validate() (problems []Problem) {
	add := func(field, format string, args ...any) {
		problems = append(problems, Problem{field, fmt.Sprintf(format, args...)})
	}
	for _, text := range []struct{ field, value string }{
		{"Script", j.Script}, {"ScriptFile", j.ScriptFile}, {"Arguments", j.Arguments},
		{"Setup", j.Setup}, {"BeforeSubmit", j.BeforeSubmit}, {"AfterSubmit", j.AfterSubmit},
	} {
		if message := CheckScript(text.value); message != "" {
			add(text.field, "%s", message)
		}
	}
	words := append(j.named(), namedResource{field: "Name", value: j.Name},
		namedResource{field: "Modules", value: strings.Join(j.Modules, " ")},
		namedResource{field: "Options", value: strings.Join(j.Options, " ")})
	for _, word := range words {
		if strings.ContainsAny(word.value, "\x00\r\n") {
			add(word.field, "must be on one line, with no NUL character.")
		}
	}
	if _, ok := parseTimeLimit(j.Time); !ok {
		add("Time", "must be MINUTES, HH:MM:SS or DAYS-HH:MM:SS.")
	}
	if _, _, ok := parseArray(j.Array); !ok && j.Array != "" {
		add("Array", "must be indexes such as 0-9, 1,3,5 or 0-99:2%%4, and at most %d of them.", maxTasks)
	}
	for _, option := range j.Options {
		if !strings.HasPrefix(option, "-") || strings.Trim(option, "-") == "" {
			add("Options", "each is one argument that starts with a hyphen, such as --mail-type=END.")
		}
	}
	for field, options := range map[string][]string{"Options": j.Options, "Script": directives(j.Script)} {
		for _, banned := range bannedOptions {
			if banned.in(options) {
				add(field, "%s.", banned.refusal())
			}
		}
	}
	if slices.ContainsFunc(directives(j.Script), separatesComponents) {
		add("Script", "%s.", heterogeneous)
	}
	if j.SecretArguments && j.Arguments != "" && !shell.IsScript(j.Script) {
		add("Arguments", "%s.", visibleArguments)
	}
	for _, name := range slices.Sorted(maps.Keys(j.Environment)) {
		if !shell.IsName(name) || strings.HasPrefix(strings.ToUpper(name), "BELAY_") {
			add("Environment", "%q cannot name a variable. Use letters, digits and _, starting with neither a digit nor BELAY_.", name)
		} else if strings.ContainsRune(j.Environment[name], 0) {
			add("Environment", "%s must hold no NUL character.", name)
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return strings.Compare(a.Field, b.Field) })
	return problems
}

// CheckScript says what is wrong with the text of a script, if anything is.
func CheckScript(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case len(text) > maxScript:
		return fmt.Sprintf("must be at most %d MiB. Upload data as a file.", maxScript>>20)
	case strings.ContainsRune(text, 0):
		return "must be text, but holds a NUL character."
	case strings.HasSuffix(first, "\r"):
		return "has DOS line breaks, which a shell takes for part of each command. Convert them with dos2unix."
	}
	return ""
}

// option is one of sbatch's. sbatch takes any unambiguous start of a long name,
// and shortest is the length of the first that is.
type option struct {
	short    string
	long     string
	shortest int
}

var (
	outputOption = option{"-o", "output", 2}
	errorOption  = option{"-e", "error", 2}
	nameOption   = option{"-J", "job-name", 3}
	arrayOption  = option{"-a", "array", 2}

	bannedOptions = []option{{"", "wrap", 2}, {"-W", "wait", 4}, {"", "test-only", 2}}
)

func (o option) in(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		if name, long := strings.CutPrefix(word, "--"); long {
			name, _, _ = strings.Cut(name, "=")
			return len(name) >= o.shortest && strings.HasPrefix(o.long, name)
		}
		return o.short != "" && strings.HasPrefix(word, o.short)
	})
}

// pattern returns a shell `case` pattern that matches as the method `in` does.
// It is for a text with a space on each side of each word.
func (o option) pattern() string {
	long := "--" + o.long[:o.shortest]
	if o.shortest == len(o.long) {
		long += " " // --wait is also the start of --wait-all-nodes
	}
	pattern := "*' " + long + "'*"
	if o.short != "" {
		pattern += "|*' " + o.short + "'*"
	}
	return pattern
}

func (o option) refusal() string {
	return "Belay could not follow a job that is submitted with --" + o.long + ". Remove it"
}

// Each component of a heterogeneous job is listed under an ID of its own, and so
// would be taken for a second copy.
const heterogeneous = "Belay could not follow a heterogeneous job. " +
	"Remove the hetjob or packjob line, and ask for one allocation that holds every part"

func separatesComponents(word string) bool {
	return strings.EqualFold(word, "hetjob") || strings.EqualFold(word, "packjob")
}

var directiveWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'#])+|#.*`)

// directives returns the words of the #SBATCH lines that sbatch would read:
// those before the first command.
func directives(script string) (words []string) {
	for line := range strings.Lines(script[:DirectivesEnd(script)]) {
		if rest, ok := strings.CutPrefix(line, "#SBATCH"); ok {
			words = append(words, directiveWord.FindAllString(rest, -1)...)
		}
	}
	return words
}

// DirectivesEnd returns where the last #SBATCH line that sbatch would read ends, or 0.
func DirectivesEnd(script string) (end int) {
	start := 0
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "#SBATCH") {
			end = start + len(strings.TrimSuffix(line, "\n"))
		} else if text := strings.TrimSpace(line); text != "" && text[0] != '#' {
			break
		}
		start += len(line)
	}
	return end
}

var timeLimit = regexp.MustCompile(`^(?:(\d{1,4})-)?(\d{1,6})(?::(\d{1,6}))?(?::(\d{1,6}))?$`)

// parseTimeLimit reads Slurm's notation. Zero means no limit.
func parseTimeLimit(text string) (limit time.Duration, ok bool) {
	if text == "" || strings.EqualFold(text, "unlimited") || strings.EqualFold(text, "infinite") {
		return 0, true
	}
	parts := timeLimit.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if parts[1] == "" && parts[4] == "" {
		units = []time.Duration{0, time.Minute, time.Second, 0}
	}
	for i, unit := range units {
		count, _ := strconv.Atoi(parts[i+1])
		limit += time.Duration(count) * unit
	}
	return limit, true
}

var arrayRange = regexp.MustCompile(`^(\d{1,7})(?:-(\d{1,7})(?::([1-9]\d{0,6}))?)?$`)

// parseArray returns an array's indexes in order, and how many may run at once,
// which is 0 for any number.
func parseArray(text string) (indexes []int, atOnce int, ok bool) {
	ranges, limit, limited := strings.Cut(text, "%")
	if limited {
		var err error
		atOnce, err = strconv.Atoi(limit)
		if err != nil || atOnce < 0 {
			return nil, 0, false
		}
	}
	for span := range strings.SplitSeq(ranges, ",") {
		parts := arrayRange.FindStringSubmatch(span)
		if parts == nil {
			return nil, 0, false
		}
		first, _ := strconv.Atoi(parts[1])
		last, step := first, 1
		if parts[2] != "" {
			last, _ = strconv.Atoi(parts[2])
		}
		if parts[3] != "" {
			step, _ = strconv.Atoi(parts[3])
		}
		if last < first || len(indexes)+(last-first)/step >= maxTasks {
			return nil, 0, false
		}
		for index := first; index <= last; index += step {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	return slices.Compact(indexes), atOnce, true
}
