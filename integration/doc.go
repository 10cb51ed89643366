// Package integration holds the tests of the built binary, which meet it from outside as its users do.
//
// The tests are in a package for each subject: stacks, access, operating, aws, openstack, hpc, upgrade and bench.
// The package harness runs the binary for them, and services, awsproxy and openstackmock supply what it talks to.
//
// Some tests measure time, so run one package at a time:
//
//	go test -p 1 ./integration/...
//
// BELAY_TEST_BINARY names a binary to test. Without it, each package builds one.
package integration
