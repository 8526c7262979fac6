package console_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/topology/app/internal/console"
	"github.com/freshetfeed/freshet/topology/app/web"
)

func TestTheFilesNeedNoKeyAndNoState(t *testing.T) {
	router := web.NewRouter(web.Config{Guard: web.KeyGuard("key"), Log: slog.New(slog.DiscardHandler)})
	router.Ready = func() error { return errors.New("restoring") }
	console.Add(router, []console.Panel{{Name: "orders", Title: `"Orders"`, Files: fstest.MapFS{"orders.js": {}}}})
	server := httptest.NewServer(http.StripPrefix("/behind/a/proxy", router))
	defer server.Close()
	c := feedtest.Client{T: t, URL: server.URL + "/behind/a/proxy"}

	require.Contains(t, c.Expect(http.StatusOK, http.MethodGet, "/console/added-panels.js", "").Body, `['orders', ["\"Orders\"", panel0]]`)
	for path, kind := range map[string]string{
		"/": "text/html", "/console": "text/html", "/console/": "text/html",
		"/console/orders.js": "text/javascript", "/console/main.js": "text/javascript", "/console/base.css": "text/css", "/console/icon.svg": "image/svg+xml",
	} {
		reply := c.Expect(http.StatusOK, http.MethodGet, path, "")
		require.Contains(t, reply.Header.Get("Content-Type"), kind, path)
		require.Contains(t, reply.Header.Get("Content-Security-Policy"), "default-src 'none'", path)
	}
	for _, path := range []string{"/console/nothing.js", "/console/.", "/console/../console.go"} {
		c.Expect(http.StatusNotFound, http.MethodGet, path, "")
	}
}
