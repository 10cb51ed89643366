package provider

// Resident is a Connection that may act on the server's own disk. A stack that
// uses one which does is only ever run by a server with the same data folder.
type Resident interface {
	OnOwnDisk() bool
}
