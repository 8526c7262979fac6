package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Access is what a route asks of its caller. A [Guard] may know further kinds.
type Access string

// The kinds of access that every guard knows.
const (
	// Public needs nothing.
	Public Access = "public"
	// Service takes only the service key.
	Service Access = "service"
	// Known takes any valid key or token. It stands before 404 and 405, so strangers are not told which routes there are.
	Known Access = "known"
)

// Guard decides who may call a route.
type Guard interface {
	// Admit refuses a request, or returns it as its handler is to see it.
	Admit(w http.ResponseWriter, r *http.Request, access Access) (*http.Request, error)
	// Wrap may put something in front of each route, such as the answers to browsers' preflights.
	Wrap(route http.Handler) http.Handler
}

// Bearer returns the key or token of a request's Authorization header.
func Bearer(r *http.Request) (string, error) {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || given == "" {
		return "", Problem{Status: http.StatusUnauthorized, Detail: "send the service key, or another key or token, as Authorization: Bearer KEY"}
	}
	return given, nil
}

// KeyGuard returns the guard that asks for one key on every route that is not [Public].
func KeyGuard(key string) Guard { return keyGuard(sha256.Sum256([]byte(key))) }

// keyGuard is the hash of its key. Comparing hashes hides the key's length too.
type keyGuard [sha256.Size]byte

func (g keyGuard) Admit(_ http.ResponseWriter, r *http.Request, access Access) (*http.Request, error) {
	if access == Public {
		return r, nil
	}
	given, err := Bearer(r)
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(given))
	if subtle.ConstantTimeCompare(hash[:], g[:]) != 1 {
		return nil, Problem{Status: http.StatusUnauthorized, Detail: "the key is not the service key"}
	}
	return r, nil
}

func (keyGuard) Wrap(route http.Handler) http.Handler { return route }
