package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Keys are the bearer keys that the API takes. An empty one is not in use.
type Keys struct {
	// Service may do everything.
	Service string
	// Ingest may only post events, and none that moderate.
	Ingest string
}

// authenticate reports whether a request has the service key, and fails if it has no key at all.
func (a *API) authenticate(w http.ResponseWriter, r *http.Request) (admin bool, err error) {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	hash := sha256.Sum256([]byte(given)) // Comparing hashes hides a key's length too.
	is := func(key string) bool {
		want := sha256.Sum256([]byte(key))
		return subtle.ConstantTimeCompare(hash[:], want[:]) == 1 && key != "" && strings.EqualFold(scheme, "Bearer")
	}
	if admin = is(a.keys.Service); admin || is(a.keys.Ingest) {
		return admin, nil
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	return false, Problem{Status: http.StatusUnauthorized, Detail: "send the service key as Authorization: Bearer KEY"}
}

func (a *API) keyed(handler Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if admin, err := a.authenticate(w, r); err != nil {
			return err
		} else if !admin {
			return Problem{Status: http.StatusForbidden, Detail: "the ingest key may only post events"}
		}
		return handler(w, r)
	}
}
