package delivery_test

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/views/delivery"
)

func TestTheSignatureEqualsTheStandardWebhooksVector(t *testing.T) {
	datasets := os.Getenv("FRESHET_DATASETS")
	if datasets == "" {
		t.Skip("FRESHET_DATASETS is not set")
	}
	text, err := os.ReadFile(filepath.Join(datasets, "standard-webhooks", "vector.json"))
	require.NoError(t, err)
	var vector struct {
		ID, Secret, Payload, Signature string
		Timestamp                      int64
	}
	require.NoError(t, json.Unmarshal(text, &vector))
	signature, err := delivery.Sign(delivery.Message{ID: vector.ID, Body: []byte(vector.Payload)}, time.Unix(vector.Timestamp, 0), vector.Secret)
	require.NoError(t, err)
	require.Equal(t, vector.Signature, signature)
}

// Nothing is dialled here.
func TestOnlyPublicAndAllowedAddressesPass(t *testing.T) {
	check := func(addr string, allowed ...netip.Prefix) error {
		return delivery.CheckAddress(netip.MustParseAddr(addr), allowed)
	}
	for _, addr := range []string{
		"127.0.0.1", "127.9.9.9", "0.0.0.0", "0.1.2.3", "10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "169.254.169.254",
		"100.100.100.200", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fe80::1%eth0", "fd00:ec2::254", "fec0::1",
		"ff02::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1",
	} {
		require.ErrorContains(t, check(addr), "--webhook-allow", addr)
	}
	for _, addr := range []string{"1.1.1.1", "172.32.0.1", "100.128.0.1", "::ffff:8.8.8.8", "2606:4700::1111"} {
		require.NoError(t, check(addr), addr)
	}
	allowed := netip.MustParsePrefix("10.1.0.0/16")
	require.NoError(t, check("10.1.2.3", allowed))
	require.NoError(t, check("::ffff:10.1.2.3", allowed))
	require.Error(t, check("10.2.0.1", allowed))
}

func TestTheFlagTakesRanges(t *testing.T) {
	var o delivery.Config
	_, err := kong.Must(&o).Parse([]string{"--webhook-allow", "127.0.0.0/8,::1/128"})
	require.NoError(t, err)
	require.Equal(t, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}, o.Allow)
	_, err = kong.Must(&o).Parse([]string{"--webhook-allow", "localhost"})
	require.ErrorContains(t, err, "--webhook-allow")
}

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999999": 24 * time.Hour,
		now.Add(time.Hour).Format(http.TimeFormat): time.Hour, now.Add(-time.Hour).Format(http.TimeFormat): 0,
	} {
		require.Equal(t, want, delivery.RetryAfter(header, now), header)
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT")
	f.Fuzz(func(t *testing.T, header string) {
		pause := delivery.RetryAfter(header, time.Now())
		require.True(t, pause >= 0 && pause <= 24*time.Hour)
	})
}
