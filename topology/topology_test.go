package topology_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func ignore[V any](*topology.Context, string, V) error { return nil }

func TestGraphMistakesNameTheirFix(t *testing.T) {
	processor, input := topology.Processor, topology.Input[int64]
	reads := input(numbers, ignore)
	narrow := topology.NewStream("narrow", topology.Int64, topology.External(), topology.Partitions(2))
	foreign := topology.NewStream("java", topology.Int64, topology.Foreign())
	other := topology.NewStream("other", topology.Int64)
	batch := topology.Batch(numbers, func(context.Context, []topology.Record[int64]) error { return nil })
	type parts = []topology.Part

	for want, mistake := range map[string]parts{
		"a reads stream results, which nothing writes: add the processor": {processor("a", input(results, ignore))},
		"a reads table sums, which no processor keeps: add":               {processor("a", reads, topology.Lookup(sums))},
		"a view reads table sums, which no processor keeps":               {topology.Serve(sums)},
		"stream numbers is declared with codec decimal(int64) and with json(int64): share one": {
			processor("a", reads), processor("b", input(topology.NewStream("numbers", topology.JSON[int64](), topology.External()), ignore)),
		},
		"stream numbers is declared twice with different options": {numbers, topology.NewStream("numbers", topology.Int64)},
		"a reads table sums with codec text(string), but sums keeps it with decimal(int64)": {
			summing(nil), processor("a", reads, topology.Join(topology.NewTable("sums", topology.String))),
		},
		"a needs numbers (4 partitions) and narrow (2) copartitioned: give them one count": {processor("a", reads, input(narrow, ignore))},
		"a needs narrow (2 partitions) and sums (4) copartitioned":                         {summing(nil), processor("a", input(narrow, ignore), topology.Join(sums))},
		"a foreign partitioner places the keys of java: re-key it":                         {summing(nil), processor("a", input(foreign, ignore), topology.Join(sums))},
		"table sums is kept by sums and by a: let one Persist it":                          {summing(nil), processor("a", reads, topology.Persist(sums))},
		"two groups are named a":                                     {processor("a", reads), processor("a", reads)},
		`"Not OK" cannot name a group: use up to 64`:                 {processor("Not OK", reads)},
		"a reads nothing: add topology.Input":                        {processor("a")},
		"a reads numbers twice":                                      {processor("a", reads, reads)},
		"a reads only its own loop":                                  {processor("a", topology.Loop(other, ignore))},
		"a processor takes topology.Input and a sink topology.Batch": {processor("a", batch)},
		"sink a cannot have tables":                                  {topology.Sink("a", batch, topology.Persist(sums))},
		"a: its aggregation of numbers needs Windows":                {processor("a", topology.Aggregate(numbers, topology.Aggregation[int64, int64]{}))},
		"feed each other in a circle: merge them": {
			processor("a", input(other, ignore), topology.Output(results)), processor("b", input(results, ignore), topology.Output(other)),
		},
	} {
		_, err := topology.NewDriver(mistake...)
		require.ErrorContains(t, err, want)
	}
}

func TestDrawingsFollowTheFlow(t *testing.T) {
	graph, err := topology.New(
		topology.Processor("report", topology.Input(results, ignore), topology.Lookup(sums), topology.Delivery(topology.AtMostOnce)),
		summing(nil), topology.Serve(sums))
	require.NoError(t, err)
	require.Equal(t, `processor sums (exactly once)
  reads    stream numbers
  keeps    table  sums
  writes   stream results
processor report (at most once)
  reads    stream results
  looks up table  sums
view of table sums
`, graph.String())
	require.Equal(t, `flowchart LR
  n0(["numbers"])
  n1["sums"]
  n0 --> n1
  n2[("sums")]
  n1 --> n2
  n3(["results"])
  n1 --> n3
  n4["report"]
  n3 --> n4
  n2 -. looks up .-> n4
  n5{{"views"}}
  n2 -.-> n5
`, graph.Mermaid())
}
