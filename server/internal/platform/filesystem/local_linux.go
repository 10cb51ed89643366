package filesystem

import "golang.org/x/sys/unix"

const zfsMagic = 0x2fc12fc1

// isLocal goes by a list of local file systems. Clusters have too many shared
// kinds to list, and it is safe to take a local one for shared.
func isLocal(stat *unix.Statfs_t) bool {
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
		zfsMagic, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return true
	}
	return false
}
