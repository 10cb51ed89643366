// Package migrations holds the schema's history, in a goose folder per dialect.
// It only goes forward, and a file that has been released never changes.
package migrations

import "embed"

// Files holds the folders "sqlite" and "postgres".
//
//go:embed sqlite/*.sql postgres/*.sql
var Files embed.FS
