package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/views/api"
)

const defaultServer = "http://127.0.0.1:8080"

// remote are the flags of commands that talk to a running server.
type remote struct {
	Server  string `placeholder:"URL" help:"The server (default: ${server})."`
	APIKey  string `placeholder:"KEY" help:"The service key (default: that of the data folder, for a server on this machine)."`
	DataDir string `default:"~/.freshet" type:"path" placeholder:"DIR" help:"Where to look for the key (default: ~/.freshet)."`
}

func (r remote) client() (*client, error) {
	if r.Server == "" {
		r.Server = defaultServer
	} else if !strings.Contains(r.Server, "://") {
		r.Server = "http://" + r.Server
	}
	address, err := url.Parse(r.Server)
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	// The folder's key belongs to the server on this machine, and is never sent to another.
	if host := address.Hostname(); r.APIKey == "" && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		key, _ := os.ReadFile(server.KeyFile(r.DataDir))
		r.APIKey = strings.TrimSpace(string(key))
	}
	if r.APIKey == "" {
		return nil, errors.New("no service key: give --api-key, or the --data-dir of a server on this machine")
	}
	return &client{url: strings.TrimRight(r.Server, "/"), key: r.APIKey}, nil
}

// client calls a server. Once the server has answered, it rides out a restart or an outage of up to a minute, and 429
// for as long as that lasts; so every call must be one that can be repeated.
type client struct {
	url, key string
	reached  bool
}

func (c *client) send(ctx context.Context, events []byte) error {
	_, err := c.call(ctx, http.MethodPost, "/events?lane=bulk", events)
	return err
}

func (c *client) sync(ctx context.Context) error {
	_, err := c.call(ctx, http.MethodPost, "/admin/sync", nil)
	return err
}

func (c *client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	var failingSince time.Time
	return backoff.Retry(ctx, func() ([]byte, error) {
		reply, err := c.callOnce(ctx, method, path, body)
		var problem api.Problem
		answered := errors.As(err, &problem)
		busy := answered && problem.Status == http.StatusTooManyRequests
		if failingSince.IsZero() || busy {
			failingSince = time.Now()
		}
		refused := answered && problem.Status < http.StatusInternalServerError && !busy
		if refused || !c.reached || time.Since(failingSince) > time.Minute {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithMaxElapsedTime(0))
}

func (c *client) callOnce(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	reply, err := c.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Close() }()
	return io.ReadAll(reply)
}

// open makes one request, and returns the body of an answer that is a success.
func (c *client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s; is freshet serve running there? %w", c.url, errors.Unwrap(err))
	}
	if c.reached = true; response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(response.Body)
	problem := api.Problem{Status: response.StatusCode, Detail: fmt.Sprintf("%.200s", reply)}
	_ = json.Unmarshal(reply, &problem) // A proxy's answer stays as it is.
	return nil, fmt.Errorf("%s answered %s: %w", c.url, response.Status, problem)
}
