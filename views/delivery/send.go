package delivery

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
)

const (
	// maxRetryAfter is the longest pause that a receiver can ask for.
	maxRetryAfter = 24 * time.Hour
	// maxAnswerBytes is how much of an answer is read, and thrown away, to keep its connection.
	maxAnswerBytes = 64 << 10
)

// newTransport returns a transport that checks each address as it is dialled, after the name has been resolved. It uses
// no proxy, which would dial for it, and a bare transport follows no redirect.
func newTransport(c Config) *http.Transport {
	dialer := &net.Dialer{Timeout: c.Timeout, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return CheckAddress(to.Addr(), c.Allow)
	}}
	return &http.Transport{
		DialContext: dialer.DialContext, ForceAttemptHTTP2: true, DisableCompression: true, TLSHandshakeTimeout: c.Timeout,
		MaxIdleConns: 4096, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes,
	}
}

// Message is what one request carries.
type Message struct {
	ID   string
	Body []byte
}

// digest identifies a message of a webhook, however often it is logged, retried or replayed.
type digest [16]byte

func digestOf(webhookID, name string) digest {
	sum := sha256.Sum256([]byte(codecs.Pair(webhookID, name)))
	return digest(sum[:])
}

func newMessage(id digest, kind string, at time.Time, data func([]byte) []byte) Message {
	body := append(append(append(make([]byte, 0, 512), `{"type":"`...), kind...), `","timestamp":"`...)
	body = append(at.UTC().AppendFormat(body, time.RFC3339Nano), `","data":`...)
	return Message{"msg_" + hex.EncodeToString(id[:]), append(data(body), '}')}
}

// Activity returns the message that delivers an entry of the log.
func Activity(entry webhooks.Entry) Message {
	return newMessage(digestOf(entry.Key, entry.Value.ActivityID), "activity", entry.Timestamp, entry.Value.AppendJSON)
}

// Sign returns the value of the header webhook-signature: one signature for each secret.
func Sign(m Message, at time.Time, secrets ...string) (string, error) {
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(m.ID, at, m.Body)
		}
		if err != nil {
			return "", fmt.Errorf("sign: %w", err)
		}
	}
	return strings.Join(signatures, " "), nil
}

// outcome is an attempt with what the receiver asked for.
type outcome struct {
	webhooks.Attempt
	notBefore codecs.Time
}

func (o outcome) failed() bool { return o.Error != "" }
func (o outcome) gone() bool   { return o.Status == http.StatusGone }

// send makes one attempt.
func (c *Courier) send(ctx context.Context, s *webhooks.Subscription, m Message) outcome {
	began := time.Now()
	o := outcome{Attempt: webhooks.Attempt{MessageID: m.ID, At: codecs.TimeOf(began)}}
	status, header, err := c.post(ctx, s, m, began)
	o.Status, o.Took = status, time.Since(began)
	var withURL *url.Error
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		o.Error = fmt.Sprintf("no answer within %s", c.config.Timeout)
	case errors.As(err, &withURL): // A URL may hold a token.
		o.Error = "the URL is malformed"
	case err != nil:
		o.Error = strings.ToValidUTF8(fmt.Sprintf("%.200s", err), "?")
	case status/100 == 3:
		o.Error = fmt.Sprintf("answered %d, and redirects are not followed", status)
	case status/100 != 2:
		o.Error = fmt.Sprintf("answered %d", status)
	}
	if pause := RetryAfter(header.Get("Retry-After"), time.Now()); o.failed() && pause > 0 {
		o.notBefore = codecs.TimeOf(time.Now().Add(pause))
	}
	return o
}

func (c *Courier) post(ctx context.Context, s *webhooks.Subscription, m Message, at time.Time) (int, http.Header, error) {
	secrets := []string{s.Secret}
	if codecs.TimeOf(at) < s.OldSecretUntil {
		secrets = append(secrets, s.OldSecret)
	}
	signature, err := Sign(m, at, secrets...)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(m.Body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Freshet"},
		"Webhook-Id": {m.ID}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {signature},
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // The status is the answer, whatever becomes of the body.
	_ = response.Body.Close()
	return response.StatusCode, response.Header, nil
}

// RetryAfter reads a Retry-After header, in seconds or as a date. It returns 0 for anything else, and at most a day.
func RetryAfter(header string, now time.Time) time.Duration {
	if header == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	at, _ := http.ParseTime(header)
	return min(max(at.Sub(now), 0), maxRetryAfter)
}
