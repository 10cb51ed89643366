package local

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func fingerprintAt(directory int, name string) (fingerprint, error) {
	var stat unix.Statx_t
	err := unix.Statx(directory, name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
	found := fingerprint{Inode: stat.Ino}
	if stat.Mask&unix.STATX_BTIME != 0 {
		found.Born = stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
	}
	return found, err
}

func renameExclusive(fromDirectory int, from string, toDirectory int, to string) error {
	return unix.Renameat2(fromDirectory, from, toDirectory, to, unix.RENAME_NOREPLACE)
}

// processSpace names the scope in which this process's IDs have their meaning.
// Containers that share a folder do not share it.
func processSpace() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(boot)) + " " + namespace
}
