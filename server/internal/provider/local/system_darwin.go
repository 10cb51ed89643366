package local

import "golang.org/x/sys/unix"

func fingerprintAt(directory int, name string) (fingerprint, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(directory, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return fingerprint{Inode: stat.Ino, Born: stat.Btim.Nano()}, err
}

func renameExclusive(fromDirectory int, from string, toDirectory int, to string) error {
	return unix.RenameatxNp(fromDirectory, from, toDirectory, to, unix.RENAME_EXCL)
}

// processSpace names the scope in which this process's IDs have their meaning.
func processSpace() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}
