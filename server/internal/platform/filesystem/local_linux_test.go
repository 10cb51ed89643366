package filesystem

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAMachinesOwnFileSystemsAreLocal(t *testing.T) {
	for name, c := range map[string]struct {
		stat  unix.Statfs_t
		local bool
	}{
		"ext4":   {unix.Statfs_t{Type: unix.EXT4_SUPER_MAGIC}, true},
		"XFS":    {unix.Statfs_t{Type: unix.XFS_SUPER_MAGIC}, true},
		"NFS":    {unix.Statfs_t{Type: unix.NFS_SUPER_MAGIC}, false},
		"CephFS": {unix.Statfs_t{Type: unix.CEPH_SUPER_MAGIC}, false},
		"FUSE":   {unix.Statfs_t{Type: unix.FUSE_SUPER_MAGIC}, false},
		"Lustre": {unix.Statfs_t{Type: 0x0bd00bd0}, false},
		"GPFS":   {unix.Statfs_t{Type: 0x47504653}, false},
	} {
		if got := isLocal(&c.stat); got != c.local {
			t.Errorf("%s is local: %t", name, got)
		}
	}
}
