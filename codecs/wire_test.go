package codecs_test

import (
	"cmp"
	"encoding/hex"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/lovoo/goka"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshetfeed/freshet/codecs"
)

var _ goka.Codec = codecs.EventCodec

func storedEvent(t testing.TB) []byte {
	text, err := os.ReadFile("../testdata/formats/event-v1.hex")
	require.NoError(t, err)
	data, err := hex.DecodeString(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return data
}

func TestAStoredEventStaysReadable(t *testing.T) {
	want, err := codecs.ParseEvent([]byte(fullEvent), received)
	require.NoError(t, err)
	require.Equal(t, "ZEMpVwjh22Hs-EeQLUjQ", want.DeriveID(""), "a file that is imported again must give the same ids")
	want.Accept(received, 7, nil)
	sentAgain := want
	want.Given |= codecs.BeforeObjectTypes
	got, err := codecs.EventCodec.Parse(storedEvent(t))
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.True(t, sentAgain.Repeats(got))
}

func TestDamagedAndNewerRecordsAreRefused(t *testing.T) {
	data := storedEvent(t)
	for size := range data {
		_, err := codecs.EventCodec.Parse(data[:size])
		require.Error(t, err, "cut to %d bytes", size)
	}
	_, err := codecs.EventCodec.Parse(append(data, 0))
	require.Error(t, err)
	data[0] = 8
	_, err = codecs.EventCodec.Parse(data)
	require.ErrorContains(t, err, "format version 4; this build reads 1 to 3")
}

func FuzzBinaryEvent(f *testing.F) {
	f.Add(storedEvent(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := codecs.EventCodec.Parse(data)
		if err != nil {
			return
		}
		again, err := codecs.EventCodec.Append(nil, e)
		require.NoError(t, err)
		reread, err := codecs.EventCodec.Parse(again)
		require.NoError(t, err)
		require.True(t, reread.Repeats(e))
		require.LessOrEqual(t, len(again), len(data)+3, "format 3 adds two empty fields and a flag")
	})
}

func TestEverySpellingOfARefSortsAsFeedsDo(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	id := rapid.StringOfN(rapid.SampledFrom([]rune(" ab~é用")), 1, 3, -1)
	refs := rapid.Custom(func(t *rapid.T) codecs.Ref {
		return codecs.Ref{
			At:         codecs.Time(rapid.SampledFrom([]int64{-300, -1, 0, 1, 256, 1 << 52}).Draw(t, "at")),
			ActivityID: id.Draw(t, "id"), PostID: id.Draw(t, "post"), Sharer: rapid.OneOf(id, rapid.Just("")).Draw(t, "sharer"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := refs.Draw(t, "a"), refs.Draw(t, "b")
		require.Equal(t, a, codecs.RefOf(a.At, a.Member()))
		require.Equal(t, a.Compare(b), strings.Compare(a.SortKey(), b.SortKey()))
		if a.ActivityID != b.ActivityID {
			require.Equal(t, a.Compare(b), cmp.Or(cmp.Compare(b.At, a.At), strings.Compare(b.Member(), a.Member())))
		}
	})
}
