package api

import "net/http"

// HandleStatic adds a GET that anyone may call, and that answers while state is being restored. It is for fixed files.
func (a *API) HandleStatic(path string, handler Handler) {
	a.route(http.MethodGet, path, Public, handler)
}
