package api

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/freshetfeed/freshet/codecs"
)

const (
	// MinSecretBytes is the least that RFC 7518 allows for HS256.
	MinSecretBytes = 32
	maxTokenBytes  = 8 << 10
	// clockSkew is how far an issuer's clock may be ahead. Expiry gets no such grace.
	clockSkew = time.Minute
)

// TokenPolicy says which JWTs stand for end users. With neither Secret nor KeysURL, none does.
type TokenPolicy struct {
	// Secret verifies HMAC signatures, and no others.
	Secret string
	// KeysURL is the address of a JSON Web Key Set, which verifies public-key signatures, and no others.
	KeysURL string
	// Issuer and Audience, if set, are required of every token.
	Issuer, Audience string
}

var (
	secretAlgorithms = []jose.SignatureAlgorithm{jose.HS256, jose.HS384, jose.HS512}
	publicAlgorithms = []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
	}
)

// tokens verifies JWTs, and remembers the good ones, since a signature can cost more than a page.
type tokens struct {
	TokenPolicy
	algorithms []jose.SignatureAlgorithm
	source     *keySource
	verified   *lru.Cache[digest, grant]
}

// grant is what a good token says.
type grant struct {
	subject string
	expires time.Time
	keys    *keySet // the set that vouched for it, or nil for the secret
}

func newTokens(ctx context.Context, p TokenPolicy, log *slog.Logger) *tokens {
	if p.Secret == "" && p.KeysURL == "" {
		return nil
	}
	t := &tokens{TokenPolicy: p}
	t.verified, _ = lru.New[digest, grant](maxCallers) // Only a size below 1 fails.
	if p.Secret != "" {
		t.algorithms = secretAlgorithms
	}
	if p.KeysURL != "" {
		t.algorithms, t.source = slices.Concat(t.algorithms, publicAlgorithms), newKeySource(p.KeysURL, log)
		t.source.refresh(ctx)
	}
	return t
}

// subject returns the end user whom a token stands for.
func (t *tokens) subject(ctx context.Context, token string, hash digest) (_ string, err error) {
	g, found := t.verified.Get(hash)
	if !found || g.keys != nil && g.keys != t.source.current(ctx) {
		if g, err = t.verify(ctx, token); err != nil {
			return "", err
		}
		t.verified.Add(hash, g)
	}
	if !time.Now().Before(g.expires) {
		return "", unauthorized("the token has expired")
	}
	return g.subject, nil
}

func (t *tokens) verify(ctx context.Context, token string) (g grant, _ error) {
	if len(token) > maxTokenBytes {
		return g, unauthorized("the token is over the limit of %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(token, t.algorithms)
	if err != nil {
		return g, unauthorized("the token is not a JWT signed with one of %v", t.algorithms)
	}
	header, candidates := signed.Signatures[0].Header, []jose.JSONWebKey{{Key: []byte(t.Secret)}}
	if !slices.Contains(secretAlgorithms, jose.SignatureAlgorithm(header.Algorithm)) {
		if g.keys, candidates, err = t.source.find(ctx, header); err != nil {
			return g, err
		}
	}
	for _, key := range candidates {
		// The library refuses an algorithm that is not of the key's kind, or of its curve.
		if payload, err := signed.Verify(key.Key); err == nil {
			g.subject, g.expires, err = t.read(payload)
			return g, err
		}
	}
	return g, unauthorized("the token's signature matches no key")
}

// read checks the claims of a token whose signature is good, all but whether it has expired.
func (t *tokens) read(payload []byte) (subject string, expires time.Time, _ error) {
	var claims jwt.Claims
	switch err := json.Unmarshal(payload, &claims); {
	case err != nil:
		return "", expires, unauthorized("the token's claims are malformed: sub and iss must be strings, and exp and nbf numbers")
	case claims.Expiry == nil:
		return "", expires, unauthorized("the token has no exp, and must expire")
	case time.Until(claims.NotBefore.Time()) > clockSkew:
		return "", expires, unauthorized("the token is not valid yet")
	case t.Issuer != "" && claims.Issuer != t.Issuer:
		return "", expires, unauthorized("the token is from another issuer")
	case t.Audience != "" && !claims.Audience.Contains(t.Audience):
		return "", expires, unauthorized("the token is for another audience")
	}
	if err := codecs.CheckID(claims.Subject); err != nil {
		return "", expires, unauthorized("the token's sub %v", err)
	}
	return claims.Subject, claims.Expiry.Time(), nil
}
