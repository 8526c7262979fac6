package api

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

const secret = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

var quiet = slog.New(slog.DiscardHandler)

type claims = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sign returns otter's token for a day, with some claims changed; nil removes one.
func sign(algorithm jose.SignatureAlgorithm, key any, changes claims) string {
	all := claims{"sub": "otter", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must(must(signer.Sign(must(json.Marshal(all)))).CompactSerialize())
}

func hs256(changes claims) string { return sign(jose.HS256, []byte(secret), changes) }

// behind returns an API with a route that answers with its reader.
func behind(gate *Gate) *API {
	a := &API{&app.Generation{Router: web.NewRouter(web.Config{Guard: gate, Log: quiet})}, &Feed{Gate: gate}}
	a.AddRoutes()
	a.HandleRead("/reader", func(w http.ResponseWriter, r *http.Request) error {
		_, err := io.WriteString(w, Reader(r))
		return err
	})
	return a
}

func gated(t testing.TB, p Policy) *API {
	p.Keys = map[Role]string{ServiceKey: "service", ReadKey: "read", IngestKey: ""}
	return behind(NewGate(t.Context(), p, quiet))
}

func expect(t *testing.T, a *API, status int, path, key string) *httptest.ResponseRecorder {
	t.Helper()
	request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+key)
	a.ServeHTTP(reply, request)
	require.Equal(t, status, reply.Code, reply.Body.String())
	return reply
}

func TestATokenIsRefusedWithItsCause(t *testing.T) {
	a := gated(t, Policy{Tokens: TokenPolicy{Secret: secret, Issuer: "app", Audience: "feeds"}})
	with := func(name string, value any) string {
		all := claims{"iss": "app", "aud": []string{"mail", "feeds"}}
		all[name] = value
		return hs256(all)
	}
	good, encode := strings.Split(with("aud", "feeds"), "."), base64.RawURLEncoding.EncodeToString
	for _, token := range []string{strings.Join(good, "."), with("nbf", time.Now().Add(10*time.Second).Unix()), with("exp", 4e9+0.5)} {
		require.Equal(t, "otter", expect(t, a, http.StatusOK, "/reader", token).Body.String())
	}
	for token, cause := range map[string]string{
		with("exp", nil): "no exp", with("exp", time.Now().Unix()-1): "expired", with("exp", 0): "expired", with("exp", "never"): "malformed",
		with("nbf", time.Now().Add(time.Hour).Unix()): "not valid yet",
		with("iss", "other"):                          "another issuer", with("iss", nil): "another issuer", with("aud", "mail"): "another audience", with("aud", nil): "another audience",
		with("sub", nil): "sub is required", with("sub", "a\x00b"): "control character", with("sub", 7): "malformed",
		with("padding", strings.Repeat("x", maxTokenBytes)):                         "over the limit",
		sign(jose.HS256, []byte(secret[1:]), nil):                                   "matches no key",
		good[0] + "." + strings.Split(with("sub", "heron"), ".")[1] + "." + good[2]: "matches no key",
		good[0] + "." + good[1] + ".":                                               "matches no key",
		encode([]byte(`{"alg":"none"}`)) + "." + good[1] + ".":                      "not a JWT signed with",
		sign(jose.EdDSA, ed25519.NewKeyFromSeed(make([]byte, 32)), nil):             "not a JWT signed with",
		"": "send the service key", secret: "neither",
	} {
		reply := expect(t, a, http.StatusUnauthorized, "/reader", token)
		require.Contains(t, reply.Body.String(), cause)
		require.Equal(t, "Bearer", reply.Header().Get("WWW-Authenticate"))
	}
	expect(t, gated(t, Policy{}), http.StatusUnauthorized, "/reader", hs256(nil))
}

func TestARememberedTokenStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, token := gated(t, Policy{Tokens: TokenPolicy{Secret: secret}}), hs256(nil)
		expect(t, a, http.StatusOK, "/reader", token)
		time.Sleep(24 * time.Hour)
		expect(t, a, http.StatusUnauthorized, "/reader", token)
	})
}

func TestTheReaderOfATokenIsItsSubject(t *testing.T) {
	const id = "https://a/b?c&userId=heron"
	a, token := gated(t, Policy{Tokens: TokenPolicy{Secret: secret}}), hs256(claims{"sub": id})
	for _, query := range []string{"", "userId=", "userId=https://a/b?c%26userId=heron"} {
		require.Equal(t, id, expect(t, a, http.StatusOK, "/reader?"+query, token).Body.String())
	}
	for _, query := range []string{"userId=heron", "userId=&userId=heron", "user%49d=heron"} {
		expect(t, a, http.StatusForbidden, "/reader?"+query, token)
	}
	for _, query := range []string{"a;userId=heron", "userid=heron", "userId=&userId="} {
		expect(t, a, http.StatusBadRequest, "/reader?"+query, token)
	}
	require.Equal(t, "heron", expect(t, a, http.StatusOK, "/reader?userId=heron", "read").Body.String())
}

// issuer serves a key set without a network, so that a test can move the clock.
type issuer struct {
	keys    []any
	down    bool
	fetches int
}

func (i *issuer) RoundTrip(*http.Request) (*http.Response, error) {
	if i.fetches++; i.down {
		return nil, errors.New("down")
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(must(json.Marshal(claims{"keys": i.keys}))))}, nil
}

func (i *issuer) trustedBy(t testing.TB, log *slog.Logger) *API {
	a := gated(t, Policy{Tokens: TokenPolicy{Secret: secret}})
	a.Gate.tokens.algorithms, a.Gate.tokens.source = publicAlgorithms, newKeySource("https://issuer.invalid/keys?hunter2", log)
	a.Gate.tokens.source.client.Transport = i
	return a
}

func pair(id string, key crypto.Signer) (private, public jose.JSONWebKey) {
	return jose.JSONWebKey{KeyID: id, Key: key}, jose.JSONWebKey{KeyID: id, Key: key.Public()}
}

func ecPair(id string) (private, public jose.JSONWebKey) {
	return pair(id, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
}

func TestAKeyVerifiesOnlyItsOwnKindOfSignature(t *testing.T) {
	strong, strongPublic := pair("rsa", must(rsa.GenerateKey(rand.Reader, 2048)))
	weak, weakPublic := pair("weak", must(rsa.GenerateKey(rand.Reader, 1024)))
	edwards, edwardsPublic := pair("ed", ed25519.NewKeyFromSeed(make([]byte, 32)))
	curve, curvePublic := ecPair("ec")
	sealing, sealingPublic := ecPair("enc")
	leaked, _ := ecPair("leaked")
	stranger, _ := ecPair("ec")
	shared := jose.JSONWebKey{KeyID: "oct", Key: []byte(strings.ToUpper(secret))}
	strongPublic.Algorithm, sealingPublic.Use = "RS256", "enc"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(claims{"keys": []any{claims{"kty": "future"}, strongPublic, weakPublic, edwardsPublic, curvePublic, sealingPublic, leaked, shared}})
	}))
	defer server.Close()
	for _, alsoSecret := range []string{"", secret} {
		a := gated(t, Policy{Tokens: TokenPolicy{KeysURL: server.URL, Secret: alsoSecret}})
		for _, token := range []string{sign(jose.RS256, strong, nil), sign(jose.EdDSA, edwards, nil), sign(jose.ES256, curve, nil), sign(jose.ES256, curve.Key, nil)} {
			expect(t, a, http.StatusOK, "/reader", token)
		}
		for _, token := range []string{
			sign(jose.PS256, strong, nil), sign(jose.RS256, weak, nil), sign(jose.ES256, sealing, nil), sign(jose.ES256, leaked, nil),
			sign(jose.ES256, stranger, nil), sign(jose.HS256, shared, nil),
			sign(jose.HS256, jose.JSONWebKey{KeyID: "rsa", Key: must(x509.MarshalPKIXPublicKey(strongPublic.Key))}, nil),
		} {
			expect(t, a, http.StatusUnauthorized, "/reader", token)
		}
		expect(t, a, map[string]int{"": http.StatusUnauthorized, secret: http.StatusOK}[alsoSecret], "/reader", hs256(nil))
	}
}

func TestTheKeySetIsFollowedThroughRotationAndOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, oldPublic := ecPair("old")
		next, nextPublic := ecPair("next")
		oldToken, nextToken := sign(jose.ES256, old, nil), sign(jose.ES256, next, nil)
		var log bytes.Buffer
		i := &issuer{keys: []any{oldPublic}}
		a := i.trustedBy(t, slog.New(slog.NewTextHandler(&log, nil)))
		for range 20 {
			expect(t, a, http.StatusOK, "/reader", oldToken)
			expect(t, a, http.StatusUnauthorized, "/reader", nextToken)
		}
		require.Equal(t, 1, i.fetches, "unknown keys do not flood the issuer")

		i.keys = []any{oldPublic, nextPublic}
		time.Sleep(fetchGap)
		expect(t, a, http.StatusOK, "/reader", nextToken)
		expect(t, a, http.StatusOK, "/reader", oldToken)
		i.keys = []any{nextPublic}
		time.Sleep(keysFresh + time.Second)
		expect(t, a, http.StatusUnauthorized, "/reader", oldToken)

		i.down = true
		time.Sleep(keysUsable / 2)
		expect(t, a, http.StatusOK, "/reader", nextToken)
		time.Sleep(keysUsable / 2)
		expect(t, a, http.StatusServiceUnavailable, "/reader", nextToken)
		expect(t, a, http.StatusOK, "/reader", "service")
		require.Contains(t, log.String(), "down")
		require.NotContains(t, log.String(), "hunter2")
		i.down = false
		time.Sleep(fetchGap)
		expect(t, a, http.StatusOK, "/reader", nextToken)
	})
}

func TestEachCallerHasItsOwnRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := gated(t, Policy{Tokens: TokenPolicy{Secret: secret}, Rates: map[Role]float64{EndUser: 5, ReadKey: 0.1}})
		for range 10 {
			expect(t, a, http.StatusOK, "/reader", hs256(claims{"jti": rand.Text()}))
		}
		require.Equal(t, "1", expect(t, a, http.StatusTooManyRequests, "/reader", hs256(nil)).Header().Get("Retry-After"))
		expect(t, behind(a.Gate), http.StatusTooManyRequests, "/reader", hs256(nil))
		expect(t, a, http.StatusOK, "/reader", hs256(claims{"sub": "read"}))

		expect(t, a, http.StatusOK, "/reader", "read")
		time.Sleep(2500 * time.Millisecond)
		require.Equal(t, "8", expect(t, a, http.StatusTooManyRequests, "/reader", "read").Header().Get("Retry-After"))
		time.Sleep(8 * time.Second)
		expect(t, a, http.StatusOK, "/reader", "read")
		for range 1000 {
			expect(t, a, http.StatusOK, "/reader", "service")
		}
		for i := range maxCallers + 100 {
			require.NoError(t, a.Gate.limits.take(nil, caller{EndUser, fmt.Sprint(i)}))
		}
		require.Equal(t, maxCallers, a.Gate.limits.buckets.Len())
	})
}

func TestOnlyListedOriginsMayReadAnswers(t *testing.T) {
	from := func(a *API, method, origin string) *httptest.ResponseRecorder {
		request, reply := httptest.NewRequestWithContext(t.Context(), method, "/reader", nil), httptest.NewRecorder()
		request.Header = http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"GET"}, "Access-Control-Request-Headers": {"authorization"}}
		a.ServeHTTP(reply, request)
		return reply
	}
	const allow = "Access-Control-Allow-Origin"
	a := gated(t, Policy{Origins: []string{"https://app.example", "https://*.team.example"}})
	for _, origin := range []string{"https://app.example", "https://a.team.example"} {
		preflight, refusal := from(a, http.MethodOptions, origin), from(a, http.MethodGet, origin)
		require.Equal(t, []any{http.StatusNoContent, origin, "authorization"}, []any{preflight.Code, preflight.Header().Get(allow), preflight.Header().Get("Access-Control-Allow-Headers")})
		require.Equal(t, []any{http.StatusUnauthorized, origin}, []any{refusal.Code, refusal.Header().Get(allow)})
		require.Contains(t, refusal.Header().Get("Access-Control-Expose-Headers"), "Retry-After")
	}
	for _, method := range []string{http.MethodOptions, http.MethodGet} {
		for _, origin := range []string{"http://app.example", "https://app.example.other", "https://steam.example", "null"} {
			require.Empty(t, from(a, method, origin).Header().Get(allow), origin)
		}
		require.Empty(t, from(gated(t, Policy{}), method, "https://app.example").Header().Get(allow))
	}
}

func TestTheObserverSeesPatternsAndNeverPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := gated(t, Policy{})
		a.Handle(http.MethodGet, "/broken", func(http.ResponseWriter, *http.Request) error { time.Sleep(time.Second); panic(http.ErrAbortHandler) })
		var seen []web.Finished
		a.Observe(func(f web.Finished) { seen = append(seen, f) })
		expect(t, a, http.StatusOK, "/reader", "read")
		expect(t, a, http.StatusUnauthorized, "/users/otter/followers", "")
		expect(t, a, http.StatusNotFound, "/otter", "read")
		require.Panics(t, func() { expect(t, a, 0, "/broken", "service") })
		require.Equal(t, []web.Finished{
			{Method: "GET", Path: "/reader", Status: 200}, {Method: "GET", Path: "/users/{id:.+}/followers", Status: 401}, {Status: 404},
			{Method: "GET", Path: "/broken", Status: 500, Took: time.Second},
		}, seen)
	})
}

func BenchmarkGuard(b *testing.B) {
	private, public := ecPair("ec")
	a, token := (&issuer{keys: []any{public}}).trustedBy(b, quiet), sign(jose.ES256, private, nil)
	a.Gate.limits.rates = map[Role]float64{EndUser: 1e9}
	for _, c := range []struct{ name, key string }{{"key", "service"}, {"token", token}, {"new token", token}} {
		b.Run(c.name, func(b *testing.B) {
			request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/reader?limit=20", nil)
			request.Header.Set("Authorization", "Bearer "+c.key)
			for b.Loop() {
				if c.name == "new token" {
					a.Gate.tokens.verified.Purge()
				}
				if _, err := a.Gate.Admit(nil, request, Read); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
