package job

import (
	"bytes"
	"strconv"

	"github.com/belay-run/belay/server/internal/template/value"
)

// logMask masks secrets in a log that is read in pieces. It remembers nothing
// between them, since a client may start or resume at any offset.
type logMask struct {
	// spellings are those that value.Redact knows: each secret, plain and quoted.
	spellings [][]byte
	// reach is how far a secret can extend to either side of one of its bytes.
	reach int
}

func newLogMask(secrets []string) (m logMask) {
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		m.spellings = append(m.spellings, []byte(secret))
		quoted := strconv.Quote(secret)
		quoted = quoted[1 : len(quoted)-1]
		if quoted != secret {
			m.spellings = append(m.spellings, []byte(quoted))
		}
		m.reach = max(m.reach, len(quoted)-1)
	}
	return m
}

// apply returns the masked text of window[from:], and how many of its bytes that
// stands for. The bytes before from have been delivered already. Unless the
// window ends where the log does for good, an ending that could grow into a
// secret is left for the next call.
func (m logMask) apply(window []byte, from int, last bool) (shown []byte, used int) {
	end := len(window)
	if !last {
		end = m.undecidedFrom(window)
	}
	hidden := m.hidden(window)
	for end > from && end < len(window) && hidden[end-1] && hidden[end] {
		end++ // a whole secret is one mask, even if its last bytes could start another
	}
	for i := from; i < end; i++ {
		switch {
		case !hidden[i]:
			shown = append(shown, window[i])
		case i == from || !hidden[i-1]:
			shown = append(shown, value.Mask...)
		}
	}
	return shown, max(end-from, 0)
}

// hidden marks each byte that is part of a secret. Secrets may overlap.
func (m logMask) hidden(window []byte) []bool {
	hidden := make([]bool, len(window))
	for _, spelling := range m.spellings {
		marked := 0
		for start := 0; ; start++ {
			skip := bytes.Index(window[start:], spelling)
			if skip < 0 {
				break
			}
			start += skip
			for marked = max(marked, start); marked < start+len(spelling); marked++ {
				hidden[marked] = true
			}
		}
	}
	return hidden
}

// undecidedFrom returns where the longest ending starts that is the start of a
// secret and not yet all of it, or the window's length if there is none.
func (m logMask) undecidedFrom(window []byte) int {
	for start := max(len(window)-m.reach, 0); start < len(window); start++ {
		for _, spelling := range m.spellings {
			if len(spelling) > len(window)-start && bytes.HasPrefix(spelling, window[start:]) {
				return start
			}
		}
	}
	return len(window)
}
