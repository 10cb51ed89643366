// Package filesystem tells a folder on this machine's own disk from one that other machines may share.
package filesystem

import "golang.org/x/sys/unix"

// IsLocal reports whether a folder is known to be on a file system that only this machine uses.
// It is false for NFS, Lustre, GPFS, BeeGFS, CephFS, SMB, anything through FUSE, and whatever is unknown.
func IsLocal(folder string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(folder, &stat) == nil && isLocal(&stat)
}
