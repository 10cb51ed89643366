// Package ent is the database schema and the client generated from it. Only
// the server's store imports it.
package ent

//go:generate go tool ent generate --feature sql/upsert,sql/execquery ./schema
