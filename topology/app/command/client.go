package command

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
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// DefaultServer is where commands look for a server.
const DefaultServer = "http://127.0.0.1:8080"

// Remote are the flags of commands that talk to a running server.
type Remote struct {
	Server  string `placeholder:"URL" help:"The server (default: ${server})."`
	APIKey  string `placeholder:"KEY" help:"The service key (default: that of the data folder, for a server on this machine)."`
	DataDir string `default:"~/.${name}" type:"path" placeholder:"DIR" help:"Where to look for the key (default: ~/.${name})."`
}

// KeyFile returns where a data folder keeps its generated service key.
func KeyFile(dir string) string { return filepath.Join(dir, "api-key") }

// Client returns a client of the server.
func (r Remote) Client() (*Client, error) {
	if r.Server == "" {
		r.Server = DefaultServer
	} else if !strings.Contains(r.Server, "://") {
		r.Server = "http://" + r.Server
	}
	address, err := url.Parse(r.Server)
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	// The folder's key belongs to the server on this machine, and is never sent to another.
	if host := address.Hostname(); r.APIKey == "" && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		key, _ := os.ReadFile(KeyFile(r.DataDir))
		r.APIKey = strings.TrimSpace(string(key))
	}
	if r.APIKey == "" {
		return nil, errors.New("no service key: give --api-key, or the --data-dir of a server on this machine")
	}
	return &Client{URL: strings.TrimRight(r.Server, "/"), Key: r.APIKey}, nil
}

// Client calls a server. Once the server has answered, it rides out a restart or an outage of up to a minute, and 429
// for as long as that lasts; so every call must be one that can be repeated.
type Client struct {
	URL, Key string
	// Reached is set once the server has answered.
	Reached bool
}

// Sync returns once all that the server has accepted has passed every group.
func (c *Client) Sync(ctx context.Context) error {
	_, err := c.Call(ctx, http.MethodPost, "/admin/sync", nil)
	return err
}

// Call makes a request, as often as need be, and returns the body of its answer.
func (c *Client) Call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	var failingSince time.Time
	return backoff.Retry(ctx, func() ([]byte, error) {
		reply, err := c.callOnce(ctx, method, path, body)
		var problem web.Problem
		answered := errors.As(err, &problem)
		busy := answered && problem.Status == http.StatusTooManyRequests
		if failingSince.IsZero() || busy {
			failingSince = time.Now()
		}
		refused := answered && problem.Status < http.StatusInternalServerError && !busy
		if refused || !c.Reached || time.Since(failingSince) > time.Minute {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithMaxElapsedTime(0))
}

func (c *Client) callOnce(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	reply, err := c.Open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Close() }()
	return io.ReadAll(reply)
}

// Open makes one request, and returns the body of an answer that is a success.
func (c *Client) Open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s; is %s serve running there? %w", c.URL, filepath.Base(os.Args[0]), errors.Unwrap(err))
	}
	c.Reached = true
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ := io.ReadAll(response.Body)
	problem := web.Problem{Status: response.StatusCode, Detail: fmt.Sprintf("%.200s", reply)}
	_ = json.Unmarshal(reply, &problem) // A proxy's answer stays as it is.
	return nil, fmt.Errorf("%s answered %s: %w", c.URL, response.Status, problem)
}
