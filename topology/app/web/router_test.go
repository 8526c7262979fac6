package web_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology/app/web"
)

func TestEachCopyOfARouterHasItsOwnReadiness(t *testing.T) {
	router := web.NewRouter(web.Config{Guard: web.KeyGuard("key"), Log: slog.New(slog.DiscardHandler)})
	behind := *router
	behind.Ready = func() error { return errors.New("catching up") }
	ok := func(w http.ResponseWriter, _ *http.Request) error { return web.WriteStatus(w, "ok") }
	router.Handle(http.MethodGet, "/ready", ok, "limit")
	router.HandlePublic(http.MethodGet, "/failing", func(http.ResponseWriter, *http.Request) error { return errors.New("host.internal") })
	behind.Handle(http.MethodGet, "/behind", ok)
	behind.HandleAlways(http.MethodGet, "/always", ok)

	for _, c := range []struct {
		path, key string
		status    int
	}{
		{"/ready?limit=1", "key", http.StatusOK}, {"/ready?other=1", "key", http.StatusBadRequest}, {"/ready", "wrong", http.StatusUnauthorized},
		{"/behind", "key", http.StatusServiceUnavailable}, {"/always", "key", http.StatusOK}, {"/failing", "", http.StatusServiceUnavailable},
		{"/nothing", "", http.StatusUnauthorized}, {"/nothing", "key", http.StatusNotFound},
	} {
		request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+c.key)
		router.ServeHTTP(reply, request)
		require.Equal(t, c.status, reply.Code, c.path)
		require.NotContains(t, reply.Body.String(), "host.internal")
	}
}
