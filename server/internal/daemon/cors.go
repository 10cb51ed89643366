package daemon

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	connectcors "connectrpc.com/cors"
	"github.com/rs/cors"

	"github.com/belay-run/belay/server/internal/telemetry"
)

// crossOrigin returns middleware that lets pages at these origins call a handler. They still need a token.
func crossOrigin(origins []string) (func(http.Handler) http.Handler, error) {
	if len(origins) == 0 {
		// The library would take an empty list to mean any.
		return func(handler http.Handler) http.Handler { return handler }, nil
	}
	for _, origin := range origins {
		parsed, err := url.Parse(origin)
		if err != nil || parsed.Host == "" || !strings.EqualFold(origin, parsed.Scheme+"://"+parsed.Host) || strings.Contains(origin, "*") {
			return nil, fmt.Errorf("--cors-origin: %q is not an origin. "+
				"Give a scheme and a host with no path or wildcard, such as https://portal.example.com", origin)
		}
	}
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: connectcors.AllowedMethods(),
		AllowedHeaders: append(connectcors.AllowedHeaders(), "Authorization", telemetry.ParentHeader),
		ExposedHeaders: connectcors.ExposedHeaders(),
		MaxAge:         600,
	}).Handler, nil
}
