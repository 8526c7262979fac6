package search

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// definition keeps time as a long, since a date field drops microseconds. Without an explicit refresh_interval an idle
// index stops refreshing. Segments are kept in the order of feeds, so a query stops at its first page, however much matches.
const definition = `{
  "settings": {
    "refresh_interval": "1s", "auto_expand_replicas": "0-1", "merge.policy.expunge_deletes_allowed": 0,
    "sort.field": ["at", "ref"], "sort.order": ["desc", "desc"]
  },
  "mappings": {
    "dynamic": "strict",
    "properties": {
      "actor":    {"type": "keyword"},
      "audience": {"type": "keyword"},
      "at":       {"type": "long"},
      "ref":      {"type": "keyword"},
      "terms":    {"type": "keyword", "doc_values": false}
    }
  }
}`

type elastic struct {
	api    *esapi.API
	pool   *http.Transport
	prefix string
	alias  string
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
	// elasticsearch.NewClient would refuse OpenSearch.
	transport, err := elastictransport.NewClient(elastictransport.WithURLs(server), elastictransport.WithTransport(network), elastictransport.WithAPIKey(c.APIKey))
	if err != nil {
		return nil, err
	}
	return &elastic{api: esapi.New(transport), pool: pool, prefix: prefix}, nil
}

// answer decodes a successful response, and turns any other into an error.
func answer[T any](response *esapi.Response, err error) (body T, _ error) {
	if err != nil {
		return body, fmt.Errorf("elasticsearch: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.IsError() {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		if bytes.Contains(text, []byte("index_not_found_exception")) {
			return body, fmt.Errorf("elasticsearch: %w", ErrGone)
		}
		return body, fmt.Errorf("elasticsearch: %s: %s", response.Status(), text)
	}
	if err := json.UnmarshalRead(response.Body, &body); err != nil {
		return body, fmt.Errorf("elasticsearch: %w", err)
	}
	return body, nil
}

// Open writes through an alias. A write to an index that was deleted would create it anew, empty and unmapped. The
// alias names the index's id, so an instance never reads one that another has made anew and is still filling.
func (e *elastic) Open(ctx context.Context, lineage string) (string, error) {
	name, indices := e.prefix+"entries-"+format+"-"+lineage+"-index", e.api.Indices
	if err := e.create(ctx, name, definition); err != nil {
		return "", err
	}
	settings, err := answer[map[string]struct {
		Settings map[string]jsontext.Value `json:"settings"`
	}](indices.GetSettings(indices.GetSettings.WithContext(ctx), indices.GetSettings.WithIndex(name), indices.GetSettings.WithFlatSettings(true)))
	if err != nil {
		return "", err
	}
	id := strings.Trim(string(settings[name].Settings["index.uuid"]), `"`)
	e.alias = fmt.Sprintf("%sentries-%.6x", e.prefix, sha256.Sum256([]byte(id)))
	_, err = answer[struct{}](indices.PutAlias([]string{name}, e.alias, indices.PutAlias.WithContext(ctx)))
	return id, err
}

// create makes an index unless it is there.
func (e *elastic) create(ctx context.Context, name, body string) error {
	create := e.api.Indices.Create
	_, err := answer[struct{}](create(name, create.WithContext(ctx), create.WithBody(strings.NewReader(body))))
	if err != nil && strings.Contains(err.Error(), "resource_already_exists_exception") {
		return nil
	}
	return err
}

type source struct {
	Actor    string   `json:"actor"`
	Audience string   `json:"audience"`
	At       int64    `json:"at"`
	Ref      string   `json:"ref"`
	Terms    []string `json:"terms,omitempty"`
}

func (e *elastic) Write(ctx context.Context, docs []Doc) (map[int]error, error) {
	var body []byte
	for _, d := range docs {
		id := sha256.Sum256([]byte(d.Key)) // A key may be longer than the 512 bytes of an _id.
		body = fmt.Appendf(body, `{"index":{"_id":"%s","version":%d,"version_type":"external_gte"}}`+"\n", base64.RawURLEncoding.EncodeToString(id[:18]), d.Version)
		text := []byte("{}")
		if !d.Gone {
			var err error
			if text, err = json.Marshal(source{d.Entry.ActorID, d.audience().term(), int64(d.Entry.PublishAt), d.Entry.Ref().Member(), d.terms()}); err != nil {
				return nil, err
			}
		}
		body = append(append(body, text...), '\n')
	}
	bulk := e.api.Bulk
	result, err := answer[struct {
		Items []struct {
			Index struct {
				Status int            `json:"status"`
				Error  jsontext.Value `json:"error"`
			} `json:"index"`
		} `json:"items"`
	}](bulk(bytes.NewReader(body), bulk.WithContext(ctx), bulk.WithIndex(e.alias), bulk.WithRequireAlias(true), bulk.WithFilterPath("items.*.status", "items.*.error")))
	if err != nil {
		return nil, err
	}
	if len(result.Items) != len(docs) {
		return nil, fmt.Errorf("elasticsearch: answered for %d of %d documents", len(result.Items), len(docs))
	}
	failed := map[int]error{}
	for i, item := range result.Items {
		switch status, cause := item.Index.Status, item.Index.Error; {
		case status < 300 || status == http.StatusConflict: // A conflict is a later version.
		case status == http.StatusBadRequest && bytes.Contains(cause, []byte("parsing_exception")): // A closed index is a 400 too.
			failed[i] = fmt.Errorf("%w: %s", ErrRefused, cause)
		default:
			failed[i] = fmt.Errorf("elasticsearch: %d: %s", status, cause)
		}
	}
	return failed, nil
}

type shards struct {
	Shards struct {
		Successful int `json:"successful"`
		Failed     int `json:"failed"`
	} `json:"_shards"`
}

func (e *elastic) Refresh(ctx context.Context) error {
	refresh := e.api.Indices.Refresh
	result, err := answer[shards](refresh(refresh.WithContext(ctx), refresh.WithIndex(e.alias)))
	if err == nil && (result.Shards.Failed > 0 || result.Shards.Successful == 0) {
		err = errors.New("elasticsearch: some shards could not be refreshed")
	}
	return err
}

func (e *elastic) Ping(ctx context.Context) error {
	_, err := e.sorted(ctx, []byte(`{"size":0,"track_total_hits":false}`))
	return err
}

func (e *elastic) Close() error {
	e.pool.CloseIdleConnections()
	return nil
}
