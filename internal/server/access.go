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

// AccessFlags are the flags that say who may call the API.
type AccessFlags struct {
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

func (o AccessFlags) check() error {
	var problems []error
	refuse := func(broken bool, format string, args ...any) {
		if broken {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	flags, secrets := []string{"--ingest-key", "--read-key", "--jwt-secret"}, []string{o.IngestKey, o.ReadKey, o.JWTSecret}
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

// openGate settles who may call the API.
func (c *core) openGate(ctx context.Context) error {
	key := c.in.Key
	for flag, secret := range map[string]string{"--ingest-key": c.IngestKey, "--read-key": c.ReadKey, "--jwt-secret": c.JWTSecret} {
		if secret == key {
			return fmt.Errorf("%s must differ from --api-key, or from the service key in the data folder", flag)
		}
	}
	rates := map[api.Role]float64{api.EndUser: defaultUserRate}
	maps.Copy(rates, c.RateLimit)
	c.gate = api.NewGate(ctx, api.Policy{
		Keys:   map[api.Role]string{api.ServiceKey: key, api.IngestKey: c.IngestKey, api.ReadKey: c.ReadKey},
		Tokens: api.TokenPolicy{Secret: c.JWTSecret, KeysURL: c.JWKSURL, Issuer: c.JWTIssuer, Audience: c.JWTAudience},
		Rates:  rates, Origins: c.CORSOrigins,
		EventBytes: int64(c.memory(16)), // Handling a body takes about three times its size.
	}, c.in.Log)
	return nil
}
