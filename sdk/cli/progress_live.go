package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

const (
	frameInterval = 100 * time.Millisecond
	// liveRows is the most resources that a frame shows.
	liveRows = 10
	barWidth = 24
)

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

// resourceVerbs words a resource's status.
var resourceVerbs = map[belayv1.Resource_Status]styled{
	belayv1.Resource_CREATE_IN_PROGRESS: cyan.of("creating"),
	belayv1.Resource_UPDATE_IN_PROGRESS: cyan.of("updating"),
	belayv1.Resource_DELETE_IN_PROGRESS: cyan.of("deleting"),
	belayv1.Resource_CREATE_COMPLETE:    green.of("✓ created "),
	belayv1.Resource_UPDATE_COMPLETE:    green.of("✓ updated "),
	belayv1.Resource_DELETE_COMPLETE:    green.of("✓ deleted "),
	belayv1.Resource_DELETE_SKIPPED:     yellow.of("= kept    "),
	belayv1.Resource_CREATE_FAILED:      red.of("✗ failed  "),
	belayv1.Resource_UPDATE_FAILED:      red.of("✗ failed  "),
	belayv1.Resource_DELETE_FAILED:      red.of("✗ failed  "),
}

var jobVerbs = map[belayv1.Job_State]styled{
	belayv1.Job_SUBMITTING: cyan.of("sending "),
	belayv1.Job_PENDING:    cyan.of("queued  "),
	belayv1.Job_RUNNING:    cyan.of("running "),
	belayv1.Job_UNKNOWN:    cyan.of("unknown "),
	belayv1.Job_SUCCEEDED:  green.of("✓ done    "),
	belayv1.Job_FAILED:     red.of("✗ failed  "),
	belayv1.Job_CANCELLED:  yellow.of("✗ stopped "),
	belayv1.Job_SKIPPED:    yellow.of("= skipped "),
}

// liveProgress draws on a terminal. What has finished scrolls away above a
// frame of what is in progress. Both are bounded, so the cost of drawing does
// not grow with the stack.
type liveProgress struct {
	out     *printer
	stop    chan struct{}
	drawing sync.WaitGroup
	adviser adviser

	mu        sync.Mutex
	operation *belayv1.Operation
	// running holds the first event of each resource that is in progress.
	running      map[string]*belayv1.Event
	disconnected bool
	// phase is that of the last event, and lines counts its events by style.
	phase belayv1.Operation_Phase
	lines map[style]int
	// height is how many lines of the frame are on the screen.
	height int
	frames int
}

func startLiveProgress(out *printer, adviser adviser, operation *belayv1.Operation) *liveProgress {
	l := &liveProgress{
		out:       out,
		adviser:   adviser,
		stop:      make(chan struct{}),
		operation: operation,
		running:   map[string]*belayv1.Event{},
		lines:     map[style]int{},
	}
	l.drawing.Go(func() {
		ticker := time.NewTicker(frameInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				l.draw()
			case <-l.stop:
				return
			}
		}
	})
	return l
}

// update only buffers, so that the screen changes once per frame.
func (l *liveProgress) update(message *belayv1.WatchOperationResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disconnected = false
	l.operation = cmp.Or(message.GetOperation(), l.operation)
	for _, event := range message.GetEvents() {
		if event.GetStack() != nil {
			continue // the heading of its phase says as much
		}
		if phase := event.GetPhase(); phase != l.phase && phase != belayv1.Operation_PHASE_UNSPECIFIED {
			l.endPhase()
			l.phase = phase
			l.out.printf("%s\n", bold.of(phaseTitle(phase)))
		}
		if event.GetResource() != nil || event.GetJob() != nil {
			l.stepChanged(event)
		} else if l.makeRoom(cyan) {
			subject, _ := subjectOf(event, l.operation.GetStackName())
			message := l.adviser.advise(event.GetMessage(), event.GetRemedies())
			l.out.printf("  %s %s  %s\n", yellow.of("! notice  "), oneLine(subject), oneLine(message))
		}
	}
}

// stepOf returns what is shown of a resource's or a job's event.
func stepOf(event *belayv1.Event) (key, name, detail string, verb styled) {
	if job := event.GetJob(); job != nil {
		return job.GetId(), job.GetName(), job.GetSchedulerId(), jobVerbs[job.GetState()]
	}
	resource := event.GetResource()
	key = cmp.Or(resource.GetId(), resource.GetLogicalId())
	return key, resource.GetLogicalId(), resource.GetType(), resourceVerbs[resource.GetStatus()]
}

func (l *liveProgress) stepChanged(event *belayv1.Event) {
	key, name, detail, verb := stepOf(event)
	began := cmp.Or(l.running[key], event)
	if verb.style == cyan {
		if event.GetJob() != nil {
			began = event // a job passes through several states, and the latest is shown
		}
		l.running[key] = began
		return
	}
	delete(l.running, key)
	if !l.makeRoom(verb.style) {
		return
	}
	took := event.GetTime().AsTime().Sub(began.GetTime().AsTime())
	l.out.printf("  %s %s  %s\n", verb, oneLine(name), faint.of(oneLine(detail)+"  "+brief(took)))
	if message := event.GetMessage(); message != "" {
		l.out.printf("             %s\n", oneLine(l.adviser.advise(message, event.GetRemedies())))
	}
}

// makeRoom erases the frame so that a line can be printed above it. It reports false if the phase has printed
// enough lines of this kind. Kinds are counted apart, so successes cannot crowd out a failure.
func (l *liveProgress) makeRoom(kind style) bool {
	l.lines[kind]++
	if l.lines[kind] > abridgeAfter {
		return false
	}
	l.erase()
	return true
}

func (l *liveProgress) endPhase() {
	l.erase()
	hidden := 0
	for _, lines := range l.lines {
		hidden += max(lines-abridgeAfter, 0)
	}
	if hidden > 0 {
		l.out.printf("  %s\n", faint.of(fmt.Sprintf("and %d more, which `belay stack events` lists", hidden)))
	}
	clear(l.lines)
	clear(l.running)
}

func (l *liveProgress) disconnect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.disconnected = true
}

func (l *liveProgress) close() {
	close(l.stop)
	l.drawing.Wait()
	l.endPhase()
}

func (l *liveProgress) erase() {
	if l.height > 0 {
		l.out.printf("\r\x1b[%dA\x1b[J", l.height)
		l.height = 0
	}
}

func (l *liveProgress) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.erase()
	l.frames++
	// With wrapping off a line takes one row however wide its characters are,
	// so the frame's height is known.
	l.out.printf("\x1b[?7l")

	// Show the oldest first, as the operation is most likely waiting for those.
	running := slices.SortedFunc(maps.Values(l.running), func(a, b *belayv1.Event) int {
		return cmp.Compare(a.GetSequence(), b.GetSequence())
	})
	_, screenRows := l.out.size()
	shown := max(min(len(running), liveRows, screenRows-4), 0)
	for _, event := range running[:shown] {
		_, name, detail, verb := stepOf(event)
		l.frameLine("  %s %s %s  %s", cyan.of(string(spinner[l.frames%len(spinner)])), verb,
			oneLine(name), faint.of(oneLine(detail)+"  "+since(event.GetTime().AsTime())))
	}
	if rest := len(running) - shown; rest > 0 {
		l.frameLine("    %s", faint.of(fmt.Sprintf("and %d more in progress", rest)))
	}
	l.frameLine("  %s  %s", l.summary(), faint.of(since(l.operation.GetCreateTime().AsTime())))

	l.out.printf("\x1b[?7h")
	_ = l.out.flush() // the error is kept, and reported at the end
}

func (l *liveProgress) frameLine(format string, args ...any) {
	l.out.printf(format+"\n", args...)
	l.height++
}

func (l *liveProgress) summary() styled {
	if l.disconnected {
		return yellow.of("Lost the connection to the server. Reconnecting…")
	}
	if l.operation.GetState() == belayv1.Operation_QUEUED {
		return plain.of("Waiting to start")
	}
	steps := l.operation.GetProgress()
	filled := min(max(barWidth*int(steps.GetDone()+steps.GetFailed())/max(int(steps.GetTotal()), 1), 0), barWidth)
	text := fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), steps.GetDone(), steps.GetTotal())
	if failed := steps.GetFailed(); failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	if l.operation.GetCancelRequested() && l.operation.GetPhase() != belayv1.Operation_ROLLING_BACK {
		text += ", cancelling"
	}
	return plain.of(text)
}

func phaseTitle(phase belayv1.Operation_Phase) string {
	title := words(phase)
	return strings.ToUpper(title[:1]) + title[1:]
}

func since(start time.Time) string {
	return max(time.Since(start), 0).Round(time.Second).String()
}
