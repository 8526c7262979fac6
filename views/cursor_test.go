package views

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

var (
	signer = newCursors([]byte("secret"))
	issued = time.Unix(1_800_000_000, 0)
	last   = codecs.Ref{At: 42, ActivityID: "e1"}
)

func TestACursorIsGoodForItsScopeAndTimeOnly(t *testing.T) {
	cursor := signer.sign("scope", last, issued)
	require.Equal(t, "O_ZoP3Vk-RcQ4dloACuCQQKAgP_m6MqyBlQEZTE", cursor, "cursors must stay readable across releases")
	got, err := signer.open("scope", cursor, issued.Add(cursorLife))
	require.NoError(t, err)
	require.Equal(t, last, got)

	_, err = signer.open("scope", cursor, issued.Add(cursorLife+time.Second))
	require.ErrorIs(t, err, ErrCursorExpired)
	_, err = signer.open("other", cursor, issued)
	require.ErrorAs(t, err, new(BadQuery))
	_, err = newCursors([]byte("another secret")).open("scope", cursor, issued)
	require.ErrorAs(t, err, new(BadQuery))
}

func FuzzCursor(f *testing.F) {
	good := signer.sign("scope", last, issued)
	for _, seed := range []string{good, good[:len(good)-1], good + "A", "B" + good[1:], "", "!"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		if got, err := signer.open("scope", cursor, issued); err == nil {
			require.Equal(t, last, got, "only the signed place may come out")
		} else {
			require.ErrorAs(t, err, new(BadQuery))
		}
	})
}

func TestARankedCursorExpires(t *testing.T) {
	body, err := bookmarkCodec.Append(nil, bookmark{expires: codecs.TimeOf(time.Now().Add(-time.Second))})
	require.NoError(t, err)
	_, _, err = (&Feeds{cursors: signer}).resume(t.Context(), Ranking{}, "scope", signer.seal("scope", body))
	require.ErrorIs(t, err, ErrCursorExpired)
}
