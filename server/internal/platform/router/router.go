// Package router is where every HTTP route is added, so that a running server can list them all.
package router

import (
	"log/slog"
	"net/http"
)

// Router is an http.ServeMux that logs its patterns at the debug level. The
// tests that bound every route read that log, and so cannot miss one.
type Router struct {
	mux *http.ServeMux
	log *slog.Logger
}

// New returns a router with no routes.
func New(log *slog.Logger) Router { return Router{http.NewServeMux(), log} }

// Handle adds a route.
func (r Router) Handle(pattern string, handler http.Handler) {
	r.log.Debug("routing", "pattern", pattern)
	r.mux.Handle(pattern, handler)
}

func (r Router) ServeHTTP(w http.ResponseWriter, request *http.Request) { r.mux.ServeHTTP(w, request) }
