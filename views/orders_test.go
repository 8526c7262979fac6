package views

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

func TestAListIsSharedLongerWhileItKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, m := new(Feeds), memo[string, int]{differs: func(before, now int) bool { return before != now }}
		list, made := 0, 0
		read := func() int {
			value, err := m.get(t.Context(), f, "list", func() (int, error) { made++; return list, nil })
			require.NoError(t, err)
			return value
		}
		for range 600 {
			list++
			read()
			time.Sleep(100 * time.Millisecond)
		}
		require.Equal(t, 9, made, "at 0, 1, 3, 7 and 15 seconds, and then every 10")

		f.syncs.Add(1)
		require.Equal(t, list, read(), "a sync")

		for range 60 {
			list++
			read()
			time.Sleep(time.Second)
		}
		for range 30 {
			read()
			time.Sleep(time.Second)
		}
		list++
		require.Equal(t, list, read(), "a list that has been quiet shows a change within a second")
	})
}

// firstOrder is an order in version 1, which embedded Redis carries across an upgrade.
type firstOrder struct {
	places  []Ranked[string]
	members string
}

func (o *firstOrder) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, &o.places, func(w *codecs.Wire, p *Ranked[string]) {
		p.Ref.Wire(w)
		codecs.Text(w, &p.Extra)
	})
	codecs.Text(w, &o.members)
}

func TestAnOrderOfVersionOneIsRead(t *testing.T) {
	old := firstOrder{[]Ranked[string]{{codecs.RefOf(5, "post"), `"hotScore":1`}}, `"variant":"a"`}
	data, err := codecs.Binary[firstOrder]().Append(nil, old)
	require.NoError(t, err)
	got, err := orderCodec.Parse(data)
	require.NoError(t, err)
	require.Equal(t, orderData{places: old.places, members: old.members}, got)
}
