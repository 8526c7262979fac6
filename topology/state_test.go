package topology_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

func init() { check(flag.Set("rapid.seed", "1")) }

// Two tables, one with bare keys and one with prefixed ones, must act as two maps through any mix of writes, failed
// handlers, commits and restarts, for keys that look like the framework's own too.
func TestTablesActAsMaps(t *testing.T) {
	keys := rapid.SampledFrom([]string{"", "a", "a\x00", "ab", "b", "__offset", "\xff", "\xff\xff", "\xffside:a", "\xff\x00end:0", "side:a"})
	tables := []*topology.Table[string]{topology.NewTable("main", topology.String), topology.NewTable("side", topology.String)}
	rapid.Check(t, func(rt *rapid.T) {
		var handle func(ctx *topology.Context) error
		d, err := topology.NewDriver(topology.Serve(tables[0]), topology.Serve(tables[1]), topology.Processor("main",
			topology.Persist(tables[0]), topology.Persist(tables[1]),
			topology.Input(numbers, func(ctx *topology.Context, _ string, _ int64) error { return handle(ctx) })))
		require.NoError(rt, err)
		defer func() { require.NoError(rt, d.Close()) }()
		model := []map[string]string{{}, {}}

		for range rapid.IntRange(1, 6).Draw(rt, "epochs") {
			var got, want []string
			var steps []func(*topology.Context) error
			for range rapid.IntRange(1, 4).Draw(rt, "records") {
				draft, fails := []map[string]string{maps.Clone(model[0]), maps.Clone(model[1])}, rapid.Bool().Draw(rt, "fails")
				var ops []func(*topology.Context)
				for range rapid.IntRange(1, 6).Draw(rt, "operations") {
					n, key := rapid.IntRange(0, 1).Draw(rt, "table"), keys.Draw(rt, "key")
					switch table := tables[n]; rapid.IntRange(0, 4).Draw(rt, "operation") {
					case 0, 1:
						value := rapid.SampledFrom([]string{"", "x", "y"}).Draw(rt, "value")
						draft[n][key], ops = value, append(ops, func(ctx *topology.Context) { table.Set(ctx, key, value) })
					case 2:
						delete(draft[n], key)
						ops = append(ops, func(ctx *topology.Context) { table.Delete(ctx, key) })
					case 3:
						value, found := draft[n][key]
						want, ops = append(want, fmt.Sprint(value, found)), append(ops, func(ctx *topology.Context) { got = append(got, fmt.Sprint(table.Find(ctx, key))) })
					case 4:
						for _, k := range slices.Sorted(maps.Keys(draft[n])) {
							if strings.HasPrefix(k, key) {
								want = append(want, k+"="+draft[n][k])
							}
						}
						ops = append(ops, func(ctx *topology.Context) {
							for k, v := range table.Scan(ctx, key) {
								got = append(got, k+"="+v)
							}
						})
					}
				}
				if !fails {
					model = draft
				}
				steps = append(steps, func(ctx *topology.Context) error {
					for _, op := range ops {
						op(ctx)
					}
					if fails {
						return topology.Permanent(errors.New("refused"))
					}
					return nil
				})
			}
			batch := make([]int64, len(steps))
			handle = func(ctx *topology.Context) error {
				step := steps[0]
				steps = steps[1:]
				return step(ctx)
			}
			send(t, d, numbers, "k", batch...)
			require.Equal(rt, want, got)
			for i, table := range tables {
				require.Equal(rt, model[i], contents(t, d, table))
			}
			if rapid.Bool().Draw(rt, "restart") {
				require.NoError(rt, d.Restart())
			}
		}
	})
}

func TestChangingAValueWithoutSetChangesNothing(t *testing.T) {
	lists := topology.NewTable("lists", topology.Bytes)
	d := drive(t, topology.Serve(lists), topology.Processor("lists", topology.Persist(lists),
		topology.Input(words, func(ctx *topology.Context, key, word string) error {
			if list, found := lists.Find(ctx, key); found {
				list[0] = '!'
			} else {
				lists.Set(ctx, key, []byte(word))
			}
			return nil
		})))
	send(t, d, words, "k", "first", "second")
	require.Equal(t, map[string][]byte{"k": []byte("first")}, contents(t, d, lists))
}

func TestTTLCountsFromTheLastSet(t *testing.T) {
	recent := topology.NewTable("recent", topology.String, topology.TTL(time.Hour))
	d := drive(t, topology.Serve(recent), topology.Processor("recent", topology.Persist(recent),
		topology.Input(words, func(ctx *topology.Context, key, word string) error {
			recent.Set(ctx, key, word)
			return nil
		})))
	send(t, d, words, "a", "old")
	send(t, d, words, "b", "old")
	require.NoError(t, d.Advance(59*time.Minute))
	send(t, d, words, "b", "renewed")
	require.NoError(t, d.Restart())
	require.NoError(t, d.Advance(59*time.Minute))
	require.Equal(t, map[string]string{"b": "renewed"}, contents(t, d, recent))
	require.NoError(t, d.Advance(time.Minute))
	require.Empty(t, contents(t, d, recent))
}

// goka does not align joins and lookups with the input. Here a record always sees the change that caused it.
func TestJoinsAndLookupsSeeWhatCameBefore(t *testing.T) {
	behind := topology.NewStream("behind", topology.String)
	compare := func(ctx *topology.Context, key string, sum int64) error {
		if seen := sums.Get(ctx, key); seen < sum {
			behind.Emit(ctx, key, fmt.Sprint(seen, " after ", sum))
		}
		return nil
	}
	moved := topology.NewStream("moved", topology.JSON[topology.Record[int64]]())
	onBoth(t, func() []topology.Part {
		return []topology.Part{
			summing(nil),
			topology.Processor("joiner", topology.Join(sums), topology.Output(behind), topology.Output(moved),
				topology.Input(results, func(ctx *topology.Context, key string, sum int64) error {
					moved.Emit(ctx, "elsewhere", topology.Record[int64]{Key: key, Value: sum})
					return compare(ctx, key, sum)
				})),
			topology.Processor("looker", topology.Lookup(sums), topology.Output(behind),
				topology.Input(moved, func(ctx *topology.Context, _ string, r topology.Record[int64]) error {
					return compare(ctx, r.Key, r.Value)
				})),
		}
	}, func(t *testing.T, host topology.Host) {
		for i := range 200 {
			send(t, host, numbers, fmt.Sprint("k", i%7), 1)
		}
		settle(t, host)
		require.Len(t, values(t, host, moved), 200)
		require.Empty(t, values(t, host, behind))
	})
}

func TestSyncFollowsALoop(t *testing.T) {
	countdown := topology.NewStream("countdown", topology.Int64)
	hop := func(ctx *topology.Context, key string, n int64) error {
		if sums.Set(ctx, key, n); n > 0 {
			countdown.Emit(ctx, key+"'", n-1)
		}
		return nil
	}
	onBoth(t, func() []topology.Part {
		return []topology.Part{topology.Serve(sums), topology.Processor("sums", topology.Persist(sums), topology.Input(numbers, hop), topology.Loop(countdown, hop))}
	}, func(t *testing.T, host topology.Host) {
		send(t, host, numbers, "k", 3)
		settle(t, host)
		require.Equal(t, map[string]int64{"k": 3, "k'": 2, "k''": 1, "k'''": 0}, contents(t, host, sums))
	})
}

func TestChangesCarryOneTableWithItsDeletions(t *testing.T) {
	side := topology.NewTable("side", topology.Int64)
	seen := topology.NewStream("seen", topology.String)
	onBoth(t, func() []topology.Part {
		return []topology.Part{
			summing(func(ctx *topology.Context, key string, n int64) error {
				if side.Set(ctx, key, n); n == 0 {
					side.Delete(ctx, key)
				}
				return nil
			}, topology.Persist(side)),
			topology.Processor("watcher", topology.Output(seen), topology.Input(side.Changes(), func(ctx *topology.Context, key string, n int64) error {
				seen.Emit(ctx, key, fmt.Sprint(key, n, ctx.Deleted()))
				return nil
			})),
		}
	}, func(t *testing.T, host topology.Host) {
		for _, n := range []int64{5, 0} {
			send(t, host, numbers, "k", n)
			settle(t, host)
		}
		require.Equal(t, []string{"k5 false", "k0 true"}, values(t, host, seen))
	})
}

func TestHeadersFlowThroughStreamsAndTables(t *testing.T) {
	trace := topology.Header{Key: "traceparent", Value: []byte("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")}
	last := topology.NewStream("last", topology.Int64)
	onBoth(t, func() []topology.Part {
		return []topology.Part{summing(nil), topology.Processor("second", topology.Output(last),
			topology.Input(sums.Changes(), func(ctx *topology.Context, key string, n int64) error {
				ctx.SetHeader("secret", nil)
				ctx.SetHeader("hop", []byte("2"))
				last.Emit(ctx, key, n)
				return nil
			}))}
	}, func(t *testing.T, host topology.Host) {
		headers := []topology.Header{trace, {Key: "secret", Value: []byte("s")}}
		require.NoError(t, numbers.Publish(testenv.Context(t), host, topology.Record[int64]{Key: "k", Value: 1, Headers: headers}))
		settle(t, host)
		require.Equal(t, headers, records(t, host, results)[0].Headers)
		require.Equal(t, []topology.Header{trace, {Key: "hop", Value: []byte("2")}}, records(t, host, last)[0].Headers)
	})
}

func TestStateCanBeLargerThanTheCache(t *testing.T) {
	t.Parallel()
	const keys, size = 3000, 30 << 10 // three times the cache
	blobs := topology.NewTable("blobs", topology.String)
	config := onKafka(t)
	config.CacheBytes = 32 << 20
	r := start(t, config, topology.Processor("blobs", topology.Persist(blobs), topology.Output(results),
		topology.Input(numbers, func(ctx *topology.Context, key string, _ int64) error {
			blob := cmp.Or(blobs.Get(ctx, key), strings.Repeat(key, size/len(key))) + "+"
			blobs.Set(ctx, key, blob)
			results.Emit(ctx, "", int64(strings.Count(blob, "+")))
			return nil
		})))
	var batch []topology.Record[int64]
	var want []int64
	for i := range keys {
		batch = append(batch, topology.Record[int64]{Key: fmt.Sprint("k", i)})
	}
	for round := range int64(3) {
		require.NoError(t, numbers.Publish(testenv.Context(t), r, batch...))
		settle(t, r)
		want = append(want, slices.Repeat([]int64{round + 1}, keys)...)
	}
	require.Equal(t, want, values(t, r, results))
}
