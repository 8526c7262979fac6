package feed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/topology"
)

const pageSize = 20

func timelineOf(reader string) string { return "/feed/timeline?userId=" + reader }

func (s *side) ids(path string) (ids []string) {
	var page struct{ Entries []struct{ ActivityID string } }
	check(json.Unmarshal(s.get(path), &page))
	for _, e := range page.Entries {
		ids = append(ids, e.ActivityID)
	}
	return ids
}

// hammer makes n requests, of some paths in turn, over some connections. It writes and reads HTTP by hand, since
// net/http's client would take more of the shared cores than either server.
func (s *side) hammer(paths []string, n, connections int) measure.Sample {
	requests := make([][]byte, len(paths))
	for i, path := range paths {
		requests[i] = fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\n\r\n", path, key)
	}
	var next atomic.Int64
	var all errgroup.Group
	return s.timed(func() {
		for range connections {
			all.Go(func() error {
				conn, err := new(net.Dialer).DialContext(s.ctx, "tcp", strings.TrimPrefix(s.url, "http://"))
				if err != nil {
					return err
				}
				answers := bufio.NewReaderSize(conn, 64<<10)
				for i := next.Add(1); i <= int64(n) && err == nil; i = next.Add(1) {
					if _, err = conn.Write(requests[int(i)%len(requests)]); err == nil {
						err = skipAnswer(answers)
					}
				}
				return errors.Join(err, conn.Close())
			})
		}
		check(all.Wait())
	})
}

func skipAnswer(from *bufio.Reader) error {
	line, err := from.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		return fmt.Errorf("answered %q", line)
	}
	length := 0
	for err == nil && len(line) > 2 {
		if text, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, _ = strconv.Atoi(string(bytes.TrimSpace(text)))
		}
		line, err = from.ReadSlice('\n')
	}
	if err == nil {
		_, err = from.Discard(length)
	}
	return err
}

// latencies are times in order.
type latencies []time.Duration

func (l latencies) at(percentile int) time.Duration { return l[min(len(l)*percentile/100, len(l)-1)] }

func (l latencies) String() string {
	return fmt.Sprintf("p50 %.2f ms, p95 %.2f ms, p99 %.2f ms", l.at(50).Seconds()*1000, l.at(95).Seconds()*1000, l.at(99).Seconds()*1000)
}

// openLoop starts work at a steady rate while it should go on, however long each piece takes. It returns how long after
// it was due each piece ended.
func (s *side) openLoop(perSecond int, goOn func(i int) bool, prepare func(i int) func() error) (took latencies) {
	var mu sync.Mutex
	var all errgroup.Group
	for i, began := 0, time.Now(); goOn(i) && s.ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))
		topology.Sleep(s.ctx, time.Until(due))
		work := prepare(i)
		all.Go(func() error {
			err := work()
			mu.Lock()
			defer mu.Unlock()
			took = append(took, time.Since(due))
			return err
		})
	}
	check(errors.Join(all.Wait(), s.ctx.Err()))
	slices.Sort(took)
	return took
}

func first(n int) func(int) bool { return func(i int) bool { return i < n } }

func (s *side) publish(line []byte) error {
	_, err := s.try(http.MethodPost, "/events", bytes.NewReader(line))
	return err
}

// freshness posts for the authors that some readers follow, and times each post until its reader's timeline shows it.
func (s *side) freshness(w *writer, readers []int32, perSecond int, goOn func(int) bool) latencies {
	return s.openLoop(perSecond, goOn, func(i int) func() error {
		reader := readers[i%len(readers)]
		authors := slices.DeleteFunc(slices.Clone(w.following[reader]), w.large)
		p := w.post(append(authors, reader)[0])
		return func() error {
			began, err := time.Now(), s.publish(w.line(p))
			// Polling is spaced by a twentieth of the time so far, so that it does not load the slower side more.
			for page := []byte(nil); err == nil && !bytes.Contains(page, []byte(p.id)); {
				topology.Sleep(s.ctx, max(2*time.Millisecond, time.Since(began)/20))
				if time.Since(began) > 5*time.Minute {
					return fmt.Errorf("%s never showed", p.id)
				}
				page, err = s.try(http.MethodGet, timelineOf(w.accounts[reader])+"&limit=20", nil)
			}
			return err
		}
	})
}
