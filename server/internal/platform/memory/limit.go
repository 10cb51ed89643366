package memory

import (
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// What work needs at its peak, in bytes for each byte that it starts from. Both allow
// for the densest input, such as a list of zeros, and for garbage not yet collected.
const (
	// PerTemplateByte covers decoding a template or its parameters, compiling it and planning.
	PerTemplateByte = 160
	// PerStoredByte covers decrypting and decoding a row, and putting it in a reply.
	PerStoredByte = 16
)

// Limit returns the memory that this process may use: the least of the machine's,
// its control group's limit, GOMEMLIMIT, `ulimit -d` and half of `ulimit -v`.
func Limit() int64 {
	// Go maps much address space that it never fills.
	return min(limitAtStart(), resourceLimit(unix.RLIMIT_DATA), resourceLimit(unix.RLIMIT_AS)/2)
}

var limitAtStart = sync.OnceValue(func() int64 {
	limit := debug.SetMemoryLimit(-1) // a negative number only reads it
	for _, provider := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		bytes, err := provider()
		if err == nil && bytes > 0 && bytes < uint64(limit) {
			limit = int64(bytes)
		}
	}
	return limit
})

func resourceLimit(resource int) int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}
