package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Authority is a certificate authority, and a certificate from it for servers and clients on 127.0.0.1.
type Authority struct {
	// CA, Cert and Key name PEM files.
	CA, Cert, Key string
	// TLS suits either end. A server with it demands a client's certificate.
	TLS *tls.Config
}

// NewAuthority makes one that nothing else trusts.
func NewAuthority(t testing.TB) Authority {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte, err error) string {
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return filepath.Join(dir, name)
	}
	draft := func(name string) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}, key
	}
	root, rootKey := draft("authority")
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	leaf, leafKey := draft("loopback")
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}

	var a Authority
	der, err := x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey)
	a.CA = write("ca.pem", "CERTIFICATE", der, err)
	root, err = x509.ParseCertificate(der)
	require.NoError(t, err)
	der, err = x509.CreateCertificate(rand.Reader, leaf, root, leafKey.Public(), rootKey)
	a.Cert = write("cert.pem", "CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(leafKey)
	a.Key = write("key.pem", "PRIVATE KEY", der, err)
	pair, err := tls.LoadX509KeyPair(a.Cert, a.Key)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(root)
	a.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
	return a
}
