package cache

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/breaker"
)

// Server says how to reach Redis.
type Server struct {
	// URL begins with redis, or rediss for TLS, and then +sentinel or +cluster unless it names a single server.
	URL string
	// TLS, if set, has the authorities to trust and the certificate to show.
	TLS *tls.Config
}

const (
	// readTimeout is how long a page waits for Redis before it does without.
	readTimeout = time.Second
	pingTimeout = 10 * time.Second
)

// errURL stands for every error of parsing, since those quote the URL and so the password.
var errURL = errors.New("the Redis address must be a URL such as redis://user:password@host:6379, redis+cluster://host:6379?addr=host2:6379 " +
	"or redis+sentinel://host:26379?master_name=NAME, with rediss for TLS, no unknown parameter, and the password percent-encoded")

// Open returns the cache at a URL that needs no certificates.
func Open(url, prefix string, capacity int) (*Timelines, error) {
	return Server{URL: url}.Open(prefix, capacity)
}

// Open returns the cache. Keys begin with prefix, and each holds about capacity entries.
//
// Reads can do without Redis, and writes retry by themselves, so each kind of client is set to fail fast. None reads
// from a replica, which may lack pushes.
func (s Server) Open(prefix string, capacity int) (*Timelines, error) {
	address, err := url.Parse(s.URL)
	if err != nil || address.Opaque != "" || address.User == nil && strings.Contains(s.URL, "@") {
		return nil, errURL
	}
	scheme, kind, _ := strings.Cut(address.Scheme, "+")
	address.Scheme = scheme
	if s.TLS != nil && scheme != "rediss" {
		return nil, errors.New("certificates for Redis need an address that begins with rediss")
	}
	t := &Timelines{prefix: prefix, cap: capacity, tenures: localTenures(), reads: breaker.New("Redis", readTimeout)}
	t.orders = &orderMinutes{written: map[int64]int{}, limit: 256 << 20}
	switch kind {
	case "":
		err = s.single(t, address)
	case "sentinel":
		err = s.sentinel(t, address)
	case "cluster":
		err = s.cluster(t, address)
	default:
		err = errURL
	}
	if err != nil {
		return nil, errURL
	}
	return t, nil
}

func (s Server) trust(config *tls.Config) {
	if s.TLS != nil {
		config.RootCAs, config.Certificates = s.TLS.RootCAs, s.TLS.Certificates
	}
}

func (s Server) single(t *Timelines, address *url.URL) error {
	o, err := redis.ParseURL(address.String())
	if err != nil {
		return err
	}
	s.trust(o.TLSConfig)
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.Protocol, o.DisableIdentity = 1, 1, true, 2, true
	o.OnConnect = t.inspect
	t.client, t.address = redis.NewClient(o), fmt.Sprintf("%s/%d", o.Addr, o.DB)
	return nil
}

// sentinel takes the URL's user for the data servers', as the other kinds do. go-redis would take it for the sentinels'.
func (s Server) sentinel(t *Timelines, address *url.URL) error {
	query, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return err
	}
	user := address.User
	address.User = url.UserPassword(query.Get("sentinel_username"), query.Get("sentinel_password"))
	query.Del("sentinel_username")
	query.Del("sentinel_password")
	address.RawQuery = query.Encode()
	o, err := redis.ParseFailoverURL(address.String())
	if err != nil || o.MasterName == "" {
		return errURL
	}
	if user != nil {
		o.Username = user.Username()
		o.Password, _ = user.Password()
	}
	s.trust(o.TLSConfig)
	if o.TLSConfig != nil {
		o.TLSConfig.ServerName = "" // Each server answers for its own address, not the first sentinel's.
	}
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.Protocol, o.DisableIdentity = 1, 1, true, 2, true
	o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	t.client, t.address = redis.NewFailoverClient(o), fmt.Sprintf("%s at %s/%d", o.MasterName, slices.Sorted(slices.Values(o.SentinelAddrs)), o.DB)
	return nil
}

func (s Server) cluster(t *Timelines, address *url.URL) error {
	o, err := redis.ParseClusterURL(address.String())
	if err != nil || !slices.Contains([]string{"", "/", "/0"}, address.Path) { // A cluster has one database.
		return errURL
	}
	s.trust(o.TLSConfig)
	o.DialerRetries, o.ContextTimeoutEnabled, o.Protocol, o.DisableIdentity = 1, true, 2, true
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	t.address = fmt.Sprint("cluster at ", slices.Sorted(slices.Values(o.Addrs)))
	t.client = redis.NewClusterClient(o)
	return nil
}

// AddHook has a hook see every command. It must be called before the cache is used, even by Ping.
func (t *Timelines) AddHook(hook redis.Hook) {
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(hook) }) // Reads go straight to a node.
	} else {
		t.client.AddHook(hook)
	}
}

// Close closes the connections.
func (t *Timelines) Close() error { return t.client.Close() }

// Ping reports whether Redis answers: in a cluster, every master that has slots. It may still refuse writes.
func (t *Timelines) Ping(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		err = pingOwners(ctx, cluster)
	} else {
		err = ping(ctx, t.client)
	}
	if err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	t.reads.Reset()
	return nil
}

func ping(ctx context.Context, node redis.Cmdable) error {
	err := node.Ping(ctx).Err()
	if redis.HasErrorPrefix(err, "MISCONF") { // A server that cannot save refuses PING along with writes.
		return nil
	}
	return err
}

// passingRefusals are what a server says while it is starting, failing over or overloaded.
var passingRefusals = []string{"LOADING", "CLUSTERDOWN", "MASTERDOWN", "TRYAGAIN", "BUSY", "max number of clients"}

// Misconfigured reports whether an error of [Timelines.Ping] says that the address, the password or a certificate is wrong.
// Any other means that Redis is down, which may pass.
func Misconfigured(err error) bool {
	_, wrongKind := errors.AsType[unsuitable](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	failure, _ := errors.AsType[*net.OpError](err)
	alerted := failure != nil && failure.Op == "remote error" // So crypto/tls reports that the server has refused the handshake.
	passing := slices.ContainsFunc(passingRefusals, func(prefix string) bool { return redis.HasErrorPrefix(err, prefix) })
	return wrongKind || untrusted || notTLS || alerted || isRefusal(err) && !passing
}

// pingOwners leaves out masters without slots: a cluster lists a dead one until it is told to forget it.
func pingOwners(ctx context.Context, cluster *redis.ClusterClient) error {
	spans, err := cluster.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6 has no CLUSTER SHARDS.
	if err != nil {
		return err
	} else if len(spans) == 0 {
		return errors.New("the cluster serves no slots")
	}
	return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		o := node.Options()
		owned := func(span redis.ClusterSlot) bool {
			return len(span.Nodes) > 0 && (span.Nodes[0].Addr == o.Addr || span.Nodes[0].Addr == o.NodeAddress)
		}
		if !slices.ContainsFunc(spans, owned) {
			return nil
		}
		return ping(ctx, node)
	})
}

// Identity names the server and the cap. Marks made under one identity are void once another has been in use.
func (t *Timelines) Identity() string { return fmt.Sprintf("%s cap %d", t.address, t.cap) }
