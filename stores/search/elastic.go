package search

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type elastic struct {
	client *elastictransport.Client
	pool   *http.Transport
	prefix string
	// name and alias are set by Open.
	name, alias string

	bulkBytes atomic.Int64 // the size at which a bulk request is full
	written   expected     // the checkpoints that the index must hold
	visible   expected     // the checkpoints that searches must see
	stored    sync.Map     // a storedCheckpoint, by source
}

// Elastic says how to reach an Elasticsearch or OpenSearch server.
type Elastic struct {
	// URL may hold a user and password.
	URL string
	// APIKey is in the encoded form that the server gives.
	APIKey string
	// TLS, if set, has the authorities to trust and the certificate to show.
	TLS *tls.Config
}

// Wrapper stands between the client and the network, and sees each attempt at a request.
type Wrapper = func(http.RoundTripper) http.RoundTripper

// NewElastic returns the index at a URL that needs no API key or certificates.
func NewElastic(address, prefix string) (Index, error) { return Elastic{URL: address}.Open(prefix) }

// Open returns the index. Its name begins with prefix.
func (c Elastic) Open(prefix string, wrappers ...Wrapper) (Index, error) {
	server, err := url.Parse(c.URL) // err would show the password.
	switch {
	case err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" || server.User == nil && strings.Contains(c.URL, "@"):
		return nil, errors.New("the Elasticsearch address must be a URL such as http://host:9200, with any password percent-encoded")
	case c.TLS != nil && server.Scheme != "https":
		return nil, errors.New("certificates for Elasticsearch need an address that begins with https")
	case c.APIKey != "" && server.User != nil:
		return nil, errors.New("give Elasticsearch an API key or a user in its address, not both")
	}
	pool := http.DefaultTransport.(*http.Transport).Clone()
	pool.MaxIdleConnsPerHost, pool.DisableCompression = 64, true
	if c.TLS != nil {
		pool.TLSClientConfig = c.TLS
	}
	var network http.RoundTripper = pool
	for _, wrap := range wrappers {
		network = wrap(network)
	}
	// The full client, go-elasticsearch, would refuse OpenSearch, and is very slow to compile.
	transport, err := elastictransport.NewClient(elastictransport.WithURLs(server), elastictransport.WithTransport(network), elastictransport.WithAPIKey(c.APIKey))
	if err != nil {
		return nil, err
	}
	index := &elastic{client: transport, pool: pool, prefix: prefix}
	index.bulkBytes.Store(maxBulkBytes)
	return index, nil
}

// params are the query parameters of a request.
type params map[string]string

// reply is a response whose body has yet to be read and closed.
type reply struct {
	status int
	body   io.ReadCloser
}

// send makes a request. The path has no leading slash, and the body is JSON or nil. Pass the results to [answer].
func (e *elastic) send(ctx context.Context, method, path string, params params, body []byte) (reply, error) {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http:///"+path, content) // The client fills in the server.
	if err != nil {
		return reply{}, err
	}
	query := url.Values{}
	for name, value := range params {
		query.Set(name, value)
	}
	request.URL.RawQuery = query.Encode()
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := e.client.Perform(request) //nolint:bodyclose // answer closes it.
	if err != nil {
		return reply{}, err
	}
	return reply{response.StatusCode, response.Body}, nil
}

// answer decodes a successful response, and turns any other into an error.
func answer[T any](response reply, err error) (body T, _ error) {
	if err != nil {
		return body, fmt.Errorf("elasticsearch: %w", err)
	}
	defer func() { _ = response.body.Close() }()
	if response.status >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(io.LimitReader(response.body, 1024))
		return body, errorOf(response.status, text)
	}
	if err := json.UnmarshalRead(response.body, &body); err != nil {
		return body, fmt.Errorf("elasticsearch: %w", err)
	}
	return body, nil
}

// serverError is an error that the server has answered with. Its status is 0 if it concerns a part of a request.
type serverError struct {
	status int
	text   string
}

func (e serverError) Error() string {
	if e.status == 0 {
		return "elasticsearch: " + e.text
	}
	return fmt.Sprintf("elasticsearch: %d %s: %s", e.status, http.StatusText(e.status), e.text)
}

func errorOf(status int, text []byte) error {
	if bytes.Contains(text, []byte("index_not_found_exception")) {
		return fmt.Errorf("elasticsearch: %w", ErrGone)
	}
	return serverError{status, string(text)}
}

func hasStatus(err error, status int) bool {
	var answered serverError
	return errors.As(err, &answered) && answered.status == status
}

// onEveryShard returns an error unless a request has succeeded on every shard that is running.
func onEveryShard(response reply, err error) error {
	result, err := answer[struct {
		Shards struct {
			Successful int            `json:"successful"`
			Failed     int            `json:"failed"`
			Failures   jsontext.Value `json:"failures"`
		} `json:"_shards"`
	}](response, err)
	if err == nil && (result.Shards.Failed > 0 || result.Shards.Successful == 0) {
		return fmt.Errorf("elasticsearch: some shards have failed or are not running: %s", result.Shards.Failures)
	}
	return err
}

func (e *elastic) Close() error {
	e.pool.CloseIdleConnections()
	return nil
}
