package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// padded returns JSON Lines of events that take 100 KiB each, and that no standard processor has work with.
func padded(events int) string {
	return strings.Repeat(fmt.Sprintf(`{"actorId":"otter","verb":"x-pad","objectId":"p","content":%q}`+"\n", strings.Repeat("x", 100<<10)), events)
}

func TestAStalledSenderHoldsUpOnlyLargeRequests(t *testing.T) {
	o := options(t)
	o.MemoryMB = 512 // It has room for one request of the largest size.
	s := start(t, o)
	stalled, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(s.Server.URL, "http://"))
	require.NoError(t, err)
	defer func() { _ = stalled.Close() }()
	began := time.Now()
	// This is more than the sockets' buffers take, so the server has begun to read it when the write returns.
	_, err = fmt.Fprintf(stalled, "POST /events HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		s.Server.Key, codecs.MaxBatchBytes, padded(160))
	require.NoError(t, err)

	s.Send(event(1, "otter", "post", "p"))
	s.Expect(http.StatusAccepted, post, "/events", padded(2))
	chunked, err := s.Try(post, "/events", io.MultiReader(strings.NewReader(padded(2))))
	require.NoError(t, err)
	require.Contains(t, []int{http.StatusAccepted, http.StatusTooManyRequests}, chunked.Status)
	require.GreaterOrEqual(t, time.Since(began), 10*time.Second, "it has waited for room")

	reply, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	require.Equal(t, http.StatusRequestTimeout, reply.StatusCode)
	s.Expect(http.StatusAccepted, post, "/events", padded(20))
}

func TestALargeRequestDoesNotRunFarAheadOfThePipeline(t *testing.T) {
	o := options(t)
	o.MemoryMB = 512 // 4 MiB may be unfinished, which is 41 of these events.
	var handled atomic.Int64
	slow := topology.Processor("slow", topology.Input(ingest.Activities, func(*topology.Context, string, codecs.Event) error {
		time.Sleep(100 * time.Millisecond)
		handled.Add(1)
		return nil
	}))
	s := start(t, o, server.Extension{Parts: []topology.Part{slow}, Essential: true})
	s.Expect(http.StatusAccepted, post, "/events", padded(60))
	require.GreaterOrEqual(t, handled.Load(), int64(41))
	s.Sync()
	require.Equal(t, 60, strings.Count(s.Expect(http.StatusOK, get, "/admin/export", "").Body, "x-pad"))
}
