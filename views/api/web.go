package api

import (
	"net/http"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// These are the names of package web that a feature of the feed needs most, so that it can do with one import.
type (
	// Handler answers a request or returns an error.
	Handler = web.Handler
	// Problem is an error with an HTTP status.
	Problem = web.Problem
	// Route is a registered route.
	Route = web.Route
	// Access is what a route asks of its caller.
	Access = web.Access
)

// WriteJSON answers with a value as JSON.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) error {
	return web.WriteJSON(w, status, value)
}

// PathValue returns a variable of the route's path, unescaped.
func PathValue(r *http.Request, name string) string { return web.PathValue(r, name) }

// Repeated declares a query parameter that may be given several times. Any other may be given once.
func Repeated(name string) string { return web.Repeated(name) }
