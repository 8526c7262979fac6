package server

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/views/api"
)

// AccessOptions are the flags that say who may call the API.
type AccessOptions struct {
	APIKey    string `placeholder:"KEY" help:"The service key (default: generated once, kept in the data folder)."`
	IngestKey string `placeholder:"KEY" help:"A key that may only post events, and none that moderate (default: none)."`
}

func (o AccessOptions) check() error {
	if o.IngestKey != "" && o.IngestKey == o.APIKey {
		return errors.New("--ingest-key must differ from --api-key")
	}
	return nil
}

// access is who may call the API. It outlasts generations.
type access = api.Keys

func (s *Server) openAccess(_ context.Context, o Options) (access, error) {
	return api.Keys{Service: s.Key, Ingest: o.IngestKey}, nil
}
