// Package integration tests the built binary from outside, as its users meet it.
//
// BELAY_TEST_BINARY names a binary to test; otherwise one is built. See the
// package services for Postgres and moto.
package integration
