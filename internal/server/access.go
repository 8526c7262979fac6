package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"

	"github.com/freshetfeed/freshet/views/api"
)

// AccessOptions are the flags that say who may call the API.
type AccessOptions struct {
	APIKey      string               `placeholder:"KEY" help:"The service key (default: generated once, kept in the data folder)."`
	IngestKey   string               `placeholder:"KEY" help:"A key that may only post events, and none that moderate (default: none)."`
	ReadKey     string               `placeholder:"KEY" help:"A key that may only read feeds and posts, for any reader (default: none)."`
	JWTSecret   string               `name:"jwt-secret" placeholder:"SECRET" help:"Take end users' JWTs that are signed with this secret of 32 bytes or more."`
	JWKSURL     string               `name:"jwks-url" placeholder:"URL" help:"Take end users' JWTs that are signed with a key of this JSON Web Key Set. It needs --jwt-issuer or --jwt-audience."`
	JWTIssuer   string               `name:"jwt-issuer" placeholder:"ISS" help:"The issuer that a JWT must name (default: any)."`
	JWTAudience string               `name:"jwt-audience" placeholder:"AUD" help:"An audience that a JWT must name (default: any)."`
	CORSOrigins []string             `name:"cors-origins" placeholder:"ORIGIN" help:"Origins whose pages may call the API, such as https://app.example.com, https://*.example.com or * (default: none)."`
	RateLimit   map[api.Role]float64 `mapsep:"," placeholder:"ROLE=N,..." help:"Requests a second for each user, and for the read, ingest and service keys; 0 is no limit (default: user=50)."`
}

const defaultUserRate = 50

var originPattern = regexp.MustCompile(`^(\*|[a-zA-Z][a-zA-Z0-9+.-]*://(\*\.)?[^*/?#@\s]+)$`)

func (o AccessOptions) check() error {
	var problems []error
	refuse := func(broken bool, format string, args ...any) {
		if broken {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	flags, secrets := []string{"--api-key", "--ingest-key", "--read-key", "--jwt-secret"}, []string{o.APIKey, o.IngestKey, o.ReadKey, o.JWTSecret}
	for i, secret := range secrets {
		first := slices.Index(secrets, secret)
		refuse(secret != "" && first < i, "%s must differ from %s", flags[i], flags[first])
	}
	refuse(o.JWTSecret != "" && len(o.JWTSecret) < api.MinSecretBytes, "--jwt-secret must have at least %d bytes", api.MinSecretBytes)
	keys, err := url.Parse(o.JWKSURL)
	refuse(o.JWKSURL != "" && (err != nil || keys.Scheme != "https" && keys.Scheme != "http" || keys.Host == ""), "--jwks-url must be an http(s):// URL")
	refuse(o.JWTIssuer+o.JWTAudience != "" && o.JWTSecret+o.JWKSURL == "", "--jwt-issuer and --jwt-audience need --jwt-secret or --jwks-url")
	refuse(o.JWKSURL != "" && o.JWTIssuer+o.JWTAudience == "",
		"--jwks-url needs --jwt-issuer, --jwt-audience or both: a provider such as Firebase signs the tokens of all its customers' apps with one key set")
	for _, origin := range o.CORSOrigins {
		refuse(!originPattern.MatchString(origin), "--cors-origins: %q must be like https://app.example.com, https://*.example.com or *, with no path", origin)
	}
	roles := []api.Role{api.EndUser, api.ReadKey, api.IngestKey, api.ServiceKey}
	for role, rate := range o.RateLimit {
		refuse(!slices.Contains(roles, role), "--rate-limit: %q is not one of %v", role, roles)
		inRange := rate >= 0.001 && rate <= 1e6
		refuse(rate != 0 && !inRange, "--rate-limit: %s must be 0, or from 0.001 to 1000000", role)
	}
	return errors.Join(problems...)
}

// access is who may call the API. It outlasts generations.
type access = *api.Gate

// eventBytes is the share of the memory budget for the bodies of POST /events. Handling one takes about three times its size.
func (o Options) eventBytes() int64 { return int64(o.MemoryMB) << 20 / 16 }

func (s *Server) openAccess(ctx context.Context, o Options) (access, error) {
	if s.Key == o.IngestKey || s.Key == o.ReadKey || s.Key == o.JWTSecret {
		return nil, errors.New("--ingest-key, --read-key and --jwt-secret must differ from the service key in the data folder")
	}
	rates := map[api.Role]float64{api.EndUser: defaultUserRate}
	maps.Copy(rates, o.RateLimit)
	return api.NewGate(ctx, api.Policy{
		Keys:   map[api.Role]string{api.ServiceKey: s.Key, api.IngestKey: o.IngestKey, api.ReadKey: o.ReadKey},
		Tokens: api.TokenPolicy{Secret: o.JWTSecret, KeysURL: o.JWKSURL, Issuer: o.JWTIssuer, Audience: o.JWTAudience},
		Rates:  rates, Origins: o.CORSOrigins, EventBytes: o.eventBytes(),
	}, s.log), nil
}
