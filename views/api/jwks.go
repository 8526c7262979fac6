package api

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// keysFresh is how long a key set is used without asking again, and so how long a withdrawn key still works.
	keysFresh = 5 * time.Minute
	// keysUsable is how long the last set serves while its issuer does not answer.
	keysUsable = time.Hour
	// fetchGap spaces fetches, so that made-up key ids cannot flood the issuer.
	fetchGap     = 10 * time.Second
	fetchTimeout = 5 * time.Second
	maxKeysBytes = 1 << 20
	minRSABits   = 2048
)

// keySet is the issuer's public keys at one time.
type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
}

func (s *keySet) matching(header jose.Header) (keys []jose.JSONWebKey) {
	if s == nil {
		return nil
	}
	for _, key := range s.keys {
		if (header.KeyID == "" || key.KeyID == header.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) {
			keys = append(keys, key)
		}
	}
	return keys
}

// keySource follows a JSON Web Key Set. The requests that need it fetch it, so it does nothing while idle.
type keySource struct {
	url    string
	client *http.Client
	log    *slog.Logger
	set    atomic.Pointer[keySet]

	fetching sync.Mutex
	tried    time.Time
}

func newKeySource(address string, log *slog.Logger) *keySource {
	return &keySource{url: address, log: log, client: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // One could lead to plain HTTP.
	}}
}

// current returns the set, or nil if there is none to trust. One request renews a stale set while the rest use it.
func (k *keySource) current(ctx context.Context) *keySet {
	if set := k.set.Load(); set != nil && time.Since(set.fetched) > keysFresh && k.fetching.TryLock() {
		k.fetchIfDue(ctx)
		k.fetching.Unlock()
	}
	if set := k.set.Load(); set != nil && time.Since(set.fetched) < keysUsable {
		return set
	}
	return nil
}

// find returns the keys that could have made a signature. If there are none, the issuer may have a new one.
func (k *keySource) find(ctx context.Context, header jose.Header) (*keySet, []jose.JSONWebKey, error) {
	set := k.current(ctx)
	if len(set.matching(header)) == 0 {
		k.refresh(ctx)
		set = k.current(ctx)
	}
	if set == nil {
		return nil, nil, Problem{Status: http.StatusServiceUnavailable, Detail: "the keys that verify tokens cannot be fetched; the server's log has the cause"}
	}
	return set, set.matching(header), nil
}

func (k *keySource) refresh(ctx context.Context) {
	k.fetching.Lock()
	defer k.fetching.Unlock()
	k.fetchIfDue(ctx)
}

func (k *keySource) fetchIfDue(ctx context.Context) {
	if time.Since(k.tried) < fetchGap {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout) // Other requests wait for it too.
	defer cancel()
	keys, err := k.fetch(ctx)
	k.tried = time.Now()
	if err == nil {
		k.set.Store(&keySet{keys, k.tried})
		return
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // The URL may hold a secret.
	}
	k.log.Warn("could not fetch the key set of --jwks-url", "error", err)
}

func (k *keySource) fetch(ctx context.Context) (keys []jose.JSONWebKey, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return nil, err
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	var document struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if json.UnmarshalRead(io.LimitReader(response.Body, maxKeysBytes), &document) != nil || document.Keys == nil {
		return nil, fmt.Errorf("the answer is not a JSON Web Key Set of up to %d bytes", maxKeysBytes)
	}
	for _, text := range document.Keys {
		// Keys of unknown kinds are passed over, as RFC 7517 asks. One that is published with its secret proves nothing.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || !key.IsPublic() || key.Use != "" && key.Use != "sig" {
			continue
		}
		if public, isRSA := key.Key.(*rsa.PublicKey); !isRSA || public.N.BitLen() >= minRSABits {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		k.log.Warn("the key set of --jwks-url has no public key for signatures")
	}
	return keys, nil
}
