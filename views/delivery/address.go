package delivery

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
)

// MaxURLBytes is the longest URL that a webhook may have.
const MaxURLBytes = 2048

var (
	// globalV6 is all that is assigned for IPv6 unicast. It leaves out NAT64 and the other forms that wrap an IPv4 address.
	globalV6 = netip.MustParsePrefix("2000::/3")

	// reserved are the ranges that are not public although package netip calls them global.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // Teredo among others
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4
		netip.MustParsePrefix("3fff::/20"),
	}
)

// CheckAddress says why a receiver may not be at an address: it must be public, or in an allowed range.
func CheckAddress(addr netip.Addr, allowed []netip.Prefix) error {
	addr = addr.Unmap().WithZone("")
	covers := func(p netip.Prefix) bool { return p.Contains(addr) }
	public := addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || covers(globalV6)) && !slices.ContainsFunc(reserved, covers)
	if public || slices.ContainsFunc(allowed, covers) {
		return nil
	}
	return fmt.Errorf("%s is not a public address, and --webhook-allow does not cover it", addr)
}

func checkURL(text string) error {
	if len(text) > MaxURLBytes {
		return fmt.Errorf("url has %d bytes, over the limit of %d", len(text), MaxURLBytes)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("url must be an absolute http or https URL")
	case u.User != nil:
		return errors.New("url must not hold a user name or password: check the signature instead")
	}
	return nil
}
