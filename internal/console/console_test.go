package console_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/console"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/views/api"
)

func TestTheFilesNeedNoKeyAndNoState(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	app := api.New(nil, nil, nil, api.NewGate(t.Context(), api.Policy{}, log), api.Instance{Ready: func() bool { return false }}, log)
	console.Add(app)
	server := httptest.NewServer(http.StripPrefix("/behind/a/proxy", app))
	defer server.Close()
	c := feedtest.Client{T: t, URL: server.URL + "/behind/a/proxy"}

	c.Expect(http.StatusServiceUnavailable, http.MethodGet, "/readyz", "")
	for path, kind := range map[string]string{
		"/": "text/html", "/console": "text/html", "/console/": "text/html",
		"/console/main.js": "text/javascript", "/console/base.css": "text/css", "/console/icon.svg": "image/svg+xml",
	} {
		reply := c.Expect(http.StatusOK, http.MethodGet, path, "")
		require.Contains(t, reply.Header.Get("Content-Type"), kind, path)
		require.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'", path)
	}
	for _, path := range []string{"/console/nothing.js", "/console/.", "/console/../console.go"} {
		c.Expect(http.StatusNotFound, http.MethodGet, path, "")
	}
}
