package server

import (
	"errors"

	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology/app"
)

// StoreFlags say how to reach a real Redis and a real search server.
type StoreFlags struct {
	Redis      string           `placeholder:"URL" help:"A redis://, redis+sentinel:// or redis+cluster:// URL, with rediss for TLS (default: embedded)."`
	RedisCerts app.Certificates `embed:"" prefix:"redis-" set:"service=Redis"`

	Elasticsearch       string           `placeholder:"URL" help:"An http(s):// URL of Elasticsearch or OpenSearch, which may hold user:password@ (default: embedded)."`
	ElasticsearchAPIKey string           `placeholder:"KEY" help:"An encoded API key for Elasticsearch."`
	ElasticsearchCerts  app.Certificates `embed:"" prefix:"elasticsearch-" set:"service=Elasticsearch"`
}

// check refuses settings that would be ignored, since an embedded service would then start in place of the one meant.
func (o StoreFlags) check() error {
	var none app.Certificates
	switch {
	case o.Redis == "" && o.RedisCerts != none:
		return errors.New("--redis-ca and --redis-cert need --redis")
	case o.Elasticsearch == "" && (o.ElasticsearchAPIKey != "" || o.ElasticsearchCerts != none):
		return errors.New("--elasticsearch-api-key, --elasticsearch-ca and --elasticsearch-cert need --elasticsearch")
	}
	return nil
}

func (o StoreFlags) openCache(prefix string, capacity int) (*cache.Timelines, error) {
	secure, err := o.RedisCerts.Load("redis")
	if err != nil {
		return nil, err
	}
	return cache.Server{URL: o.Redis, TLS: secure}.Open(prefix, capacity)
}

func (o StoreFlags) openElastic(prefix string, wrappers ...search.Wrapper) (search.Index, error) {
	secure, err := o.ElasticsearchCerts.Load("elasticsearch")
	if err != nil {
		return nil, err
	}
	return search.Elastic{URL: o.Elasticsearch, APIKey: o.ElasticsearchAPIKey, TLS: secure}.Open(prefix, wrappers...)
}
