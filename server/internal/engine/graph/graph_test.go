package graph_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-run/belay/server/internal/engine/graph"
)

func unguarded(visit func()) { visit() }

func TestAFailureBlocksOnlyWhatComesAfterIt(t *testing.T) {
	visited := make([]bool, 5)
	succeeded := graph.NewWalker(2, unguarded).Walk(t.Context(), graph.Graph{
		After:     [][]int{{}, {0}, {0}, {1, 2}, {2}},
		OnlyWaits: func(int) bool { return false },
		Visit: func(node int) bool {
			visited[node] = true
			return node != 1
		},
	})
	if !slices.Equal(visited, []bool{true, true, true, false, true}) || !slices.Equal(succeeded, []bool{true, false, true, false, true}) {
		t.Errorf("visited %v, succeeded %v", visited, succeeded)
	}
}

func TestNestedWalksShareOneLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		walker, began := graph.NewWalker(2, unguarded), time.Now()
		walker.Walk(t.Context(), graph.Graph{
			After:     make([][]int, 3),
			OnlyWaits: func(int) bool { return true },
			Visit: func(int) bool {
				walker.Each(t.Context(), 2, func(int) { time.Sleep(time.Second) })
				return true
			},
		})
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("six seconds of work, two at a time, took %s", took)
		}
	})
}

func TestAStoppedWalkWaitsForWhatItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		var finished atomic.Int32
		graph.NewWalker(2, unguarded).Each(ctx, 5, func(int) {
			time.Sleep(time.Minute)
			finished.Add(1)
		})
		if finished.Load() != 2 {
			t.Errorf("%d visits had finished", finished.Load())
		}
	})
}

func TestANodeBehindOthersWaitsOnlyForThemToEnd(t *testing.T) {
	var order []int
	graph.NewWalker(1, unguarded).Walk(t.Context(), graph.Graph{
		After:     [][]int{{}, {}, {1}},
		Behind:    map[int][]int{0: {1, 2}},
		OnlyWaits: func(int) bool { return false },
		Visit: func(node int) bool {
			order = append(order, node)
			return node != 1
		},
	})
	if !slices.Equal(order, []int{1, 0}) {
		t.Errorf("visited %v, want the failure and then what is behind it and behind what it blocked", order)
	}
}
