package views

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"hash"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/codecs"
)

const (
	cursorLife     = 24 * time.Hour
	signatureBytes = 16
)

// ErrCursorExpired is returned for a cursor that was good once.
var ErrCursorExpired = errors.New("the cursor has expired: start again from the first page")

var errBadCursor = BadQueryf("the cursor is damaged, or belongs to another reader or feed")

// place is what a cursor holds: the last entry that the reader has, so that later changes shift nothing.
type place struct {
	expires    codecs.Time
	at         codecs.Time
	activityID string
}

func (p *place) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &p.expires)
	codecs.Int(w, &p.at)
	codecs.Text(w, &p.activityID)
}

// cursors signs places. The scope, which names feed and reader, is signed with the place but not carried.
type cursors struct{ macs *sync.Pool }

func newCursors(key []byte) cursors {
	return cursors{&sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

var (
	placeCodec     = codecs.Binary[place]()
	cursorEncoding = base64.RawURLEncoding.Strict()
)

func (c cursors) signature(scope string, body []byte) []byte {
	mac := c.macs.Get().(hash.Hash)
	defer c.macs.Put(mac)
	mac.Reset()
	text := make([]byte, 0, sha256.Size+len(scope)+1+len(body))
	mac.Write(append(append(append(text, scope...), 1), body...)) // No id holds the byte 1.
	return mac.Sum(text)[:signatureBytes]
}

func (c cursors) sign(scope string, last codecs.Ref, now time.Time) string {
	body, _ := placeCodec.Append(make([]byte, 0, 64), place{codecs.TimeOf(now.Add(cursorLife)), last.At, last.ActivityID})
	return c.seal(scope, body)
}

func (c cursors) seal(scope string, body []byte) string {
	return cursorEncoding.EncodeToString(append(c.signature(scope, body), body...))
}

// unseal undoes [cursors.seal], and decodes the body.
func unseal[V any, P codecs.Wired[V]](c cursors, codec codecs.BinaryCodec[V, P], scope, cursor string) (value V, _ error) {
	data, err := cursorEncoding.DecodeString(cursor)
	if err != nil || len(data) < signatureBytes || !hmac.Equal(data[:signatureBytes], c.signature(scope, data[signatureBytes:])) {
		return value, errBadCursor
	}
	if value, err = codec.Parse(data[signatureBytes:]); err != nil {
		return value, errBadCursor
	}
	return value, nil
}

func (c cursors) open(scope, cursor string, now time.Time) (codecs.Ref, error) {
	p, err := unseal(c, placeCodec, scope, cursor)
	if err != nil {
		return codecs.Ref{}, err
	}
	if codecs.TimeOf(now) > p.expires {
		return codecs.Ref{}, ErrCursorExpired
	}
	return codecs.Ref{At: p.at, ActivityID: p.activityID}, nil
}
