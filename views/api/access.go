package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/rs/cors"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// The kinds of access. The service key has them all.
const (
	// Public needs nothing.
	Public = web.Public
	// Read takes the read key or an end user's token.
	Read Access = "read"
	// Ingest takes the ingest key.
	Ingest Access = "ingest"
	// Service takes only the service key.
	Service = web.Service
)

// Role is a kind of caller.
type Role string

// The roles, one for each key and one for all end users.
const (
	ServiceKey Role = "service"
	IngestKey  Role = "ingest"
	ReadKey    Role = "read"
	EndUser    Role = "user"
)

// caller is who sent a request. Only an end user has an id.
type caller struct {
	role Role
	id   string
}

// may returns nil if the caller has some access, and otherwise the refusal.
func (c caller) may(access Access) error {
	has, limit := Read, "an end user's token may only read feeds and posts"
	switch c.role {
	case ServiceKey:
		return nil
	case IngestKey:
		has, limit = Ingest, "the ingest key may only post events"
	case ReadKey:
		limit = "the read key may only read feeds and posts"
	}
	if access == has || access == web.Known {
		return nil
	}
	return Problem{Status: http.StatusForbidden, Detail: limit}
}

// Policy says who may call the API, how often, and from which web pages.
type Policy struct {
	// Keys are the bearer keys. An empty one is not in use.
	Keys   map[Role]string
	Tokens TokenPolicy
	// Rates are the requests a second of each key and each end user. 0 is no limit.
	Rates map[Role]float64
	// Origins are those whose scripts may read answers. Each may hold one *.
	Origins []string
	// EventBytes bounds the bodies that POST /events holds at once. An eighth as much may be unfinished in the pipeline. 0 is no limit.
	EventBytes int64
}

// Gate enforces a policy. Any number of APIs may share one, and with it the limits. It has nothing to close.
type Gate struct {
	keys   []hashedKey
	tokens *tokens // nil if end users have none
	limits *limits
	intake *intake
	cors   *cors.Cors // nil if no origin is allowed
}

type digest = [sha256.Size]byte

type hashedKey struct {
	role Role
	hash digest // Comparing hashes hides a key's length too.
}

// NewGate returns the gate of a policy. A key set that cannot be fetched is logged, and tried again when a token needs it.
func NewGate(ctx context.Context, p Policy, log *slog.Logger) *Gate {
	g := &Gate{tokens: newTokens(ctx, p.Tokens, log), limits: newLimits(p.Rates), intake: newIntake(p.EventBytes)}
	for role, key := range p.Keys {
		if key != "" {
			g.keys = append(g.keys, hashedKey{role, sha256.Sum256([]byte(key))})
		}
	}
	if len(p.Origins) > 0 {
		g.cors = cors.New(cors.Options{
			AllowedOrigins: p.Origins, AllowedHeaders: []string{"*"}, MaxAge: 7200,
			AllowedMethods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
			ExposedHeaders: []string{"Retry-After", "Location", "WWW-Authenticate"},
		})
	}
	return g
}

func unauthorized(format string, args ...any) error {
	return Problem{Status: http.StatusUnauthorized, Detail: fmt.Sprintf(format, args...)}
}

func (g *Gate) identify(r *http.Request) (caller, error) {
	given, err := web.Bearer(r)
	if err != nil {
		return caller{}, err
	}
	hash := sha256.Sum256([]byte(given))
	for _, key := range g.keys {
		if subtle.ConstantTimeCompare(hash[:], key.hash[:]) == 1 {
			return caller{role: key.role}, nil
		}
	}
	if g.tokens == nil || strings.Count(given, ".") != 2 {
		return caller{}, unauthorized("the key is neither the service key nor any other that this server takes")
	}
	id, err := g.tokens.subject(r.Context(), given, hash)
	return caller{EndUser, id}, err
}

// Admit implements [web.Guard]. It lets through the requests that have a route's access and are within their rate.
func (g *Gate) Admit(w http.ResponseWriter, r *http.Request, access Access) (*http.Request, error) {
	if access == Public {
		return r, nil
	}
	who, err := g.identify(r)
	if err == nil {
		err = g.limits.take(w, who)
	}
	if err == nil {
		err = who.may(access)
	}
	if err == nil && who.role == EndUser {
		return asUser(r, who.id)
	}
	return r, err
}

// Wrap implements [web.Guard]. It answers a browser's preflight itself, since that carries no key.
func (g *Gate) Wrap(route http.Handler) http.Handler {
	if g.cors == nil {
		return route
	}
	return g.cors.Handler(route)
}

// authenticate fails unless a request may post events, and reports whether it has the service key.
func (a *API) authenticate(_ http.ResponseWriter, r *http.Request) (admin bool, err error) {
	who, err := a.Gate.identify(r)
	if err != nil {
		return false, err
	}
	return who.role == ServiceKey, who.may(Ingest)
}

type userKey struct{}

// asUser returns a request whose one userId is a token's subject, so that no handler can take another for the reader.
func asUser(r *http.Request, id string) (*http.Request, error) {
	params, err := web.Parameters(r)
	if err != nil {
		return nil, err
	}
	r = r.WithContext(context.WithValue(r.Context(), userKey{}, id))
	for _, named := range params["userId"] {
		if err := requireSelf(r, named); named != "" && err != nil {
			return nil, err
		}
	}
	params.Set("userId", id)
	r.URL = new(*r.URL)
	r.URL.RawQuery = params.Encode()
	return r, nil
}

// requireSelf refuses an end user who asks about another account.
func requireSelf(r *http.Request, account string) error {
	if id, isUser := r.Context().Value(userKey{}).(string); isUser && id != account {
		return Problem{Status: http.StatusForbidden, Detail: "an end user's token may read only that user's own feeds and lists"}
	}
	return nil
}

// Reader returns whom a read is for: the subject of an end user's token, or else the parameter userId, which may be empty.
func Reader(r *http.Request) string { return r.URL.Query().Get("userId") }
