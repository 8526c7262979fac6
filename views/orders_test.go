package views

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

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
	got, err := parseOrder(data)
	require.NoError(t, err)
	require.Equal(t, orderData{places: old.places, members: old.members}, got)
}

func TestAPackedOrderIsStoredAsVersionTwoAndItsFormAndItsBytes(t *testing.T) {
	order, err := NewPackedOrder([]Ranked[struct{}]{}, "series", []byte("packed"))
	require.NoError(t, err)
	require.Equal(t, "\x04\x02packed", string(order.data))
	got, err := parseOrder(order.data)
	require.NoError(t, err)
	require.Equal(t, orderData{form: packedForm, packed: []byte("packed")}, got)
}
