// Package freshettest runs the whole feed, with a program's extensions, in a test: no broker, several partitions, and a
// clock that is moved by hand.
package freshettest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology"
)

// App is a feed in a [topology.Driver], behind its HTTP API.
type App struct {
	*topology.Driver
	t      testing.TB
	server *server.Server
}

// Start returns an empty feed with the default settings, which lasts as long as the test. An extension's flags that are zero
// get their defaults.
func Start(t testing.TB, extensions ...freshet.Extension) *App {
	t.Helper()
	for _, extension := range extensions {
		if extension.Flags == nil {
			continue
		}
		if err := server.ApplyDefaults(extension.Flags); err != nil {
			t.Fatal(err)
		}
	}
	options := server.Defaults()
	options.DataDir = t.TempDir()
	s, driver, err := server.Drive(t.Context(), options, slog.New(slog.NewTextHandler(t.Output(), nil)), extensions...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return &App{driver, t, s}
}

// Call makes a request with the service key.
func (a *App) Call(method, path, body string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequestWithContext(a.t.Context(), method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+a.server.Key)
	a.server.ServeHTTP(reply, request)
	return reply
}

func (a *App) expectOK(method, path, body string) string {
	a.t.Helper()
	reply := a.Call(method, path, body)
	if reply.Code != http.StatusOK {
		a.t.Fatalf("%s %s: %d %s", method, path, reply.Code, reply.Body)
	}
	return strings.TrimSpace(reply.Body.String())
}

// Send posts events as JSON and returns when they have taken effect. It fails the test if they are refused, or if a
// handler holds its partition.
func (a *App) Send(events ...string) {
	a.t.Helper()
	a.expectOK(http.MethodPost, "/events?wait=true", strings.Join(events, "\n"))
}

// Get returns the body of a route's answer, and fails the test unless its status is 200.
func (a *App) Get(path string) string {
	a.t.Helper()
	return a.expectOK(http.MethodGet, path, "")
}
