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
)

// Access is what a route asks of its caller.
type Access string

// The kinds of access. The service key has them all.
const (
	// Public needs nothing.
	Public Access = "public"
	// Read takes the read key or an end user's token.
	Read Access = "read"
	// Ingest takes the ingest key.
	Ingest Access = "ingest"
	// Service takes only the service key.
	Service Access = "service"

	// known takes any valid key or token. Strangers are not told which routes there are.
	known Access = "known"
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
	if access == has || access == known {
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
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || given == "" {
		return caller{}, unauthorized("send the service key, or another key or token, as Authorization: Bearer KEY")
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

// endpoint is a handler with what it asks of a request.
type endpoint struct {
	access  Access
	query   queryRule
	handler Handler
}

// guard lets through the requests that have an endpoint's access, are within their rate, and have a query that it takes.
func (g *Gate) guard(e endpoint) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := g.admit(w, r, e.access)
		if err == nil {
			err = e.query.check(r) // Before a token adds its userId.
		}
		if err == nil && who.role == EndUser {
			r, err = asUser(r, who.id)
		}
		if err != nil {
			return err
		}
		return e.handler(w, r)
	}
}

// admit returns a request's caller, who for public access is nobody.
func (g *Gate) admit(w http.ResponseWriter, r *http.Request, access Access) (caller, error) {
	if access == Public {
		return caller{}, nil
	}
	who, err := g.identify(r)
	if err == nil {
		err = g.limits.take(w, who)
	}
	if err == nil {
		err = who.may(access)
	}
	return who, err
}

// authenticate fails unless a request may post events, and reports whether it has the service key.
func (a *API) authenticate(_ http.ResponseWriter, r *http.Request) (admin bool, err error) {
	who, err := a.gate.identify(r)
	if err != nil {
		return false, err
	}
	return who.role == ServiceKey, who.may(Ingest)
}

type userKey struct{}

// asUser returns a request whose one userId is a token's subject, so that no handler can take another for the reader.
func asUser(r *http.Request, id string) (*http.Request, error) {
	params, err := parameters(r)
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
