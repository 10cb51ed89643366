package filesystem

import "golang.org/x/sys/unix"

func isLocal(stat *unix.Statfs_t) bool { return stat.Flags&unix.MNT_LOCAL != 0 }
