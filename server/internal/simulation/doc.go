// Package simulation tests the real planner, engine and store against a strict
// cloud in memory, on a virtual clock.
//
// TestHistories generates stacks and sequences of changes from a seed, injects
// faults and crashes, and judges the outcome by what the cloud holds. The other
// tests script one failure each, and end with the same judgement.
//
//	go test ./server/internal/simulation -histories 1000
//	go test ./server/internal/simulation -run TestHistories -seed 4711 -v
package simulation
