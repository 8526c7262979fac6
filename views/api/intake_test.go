package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

const mib = 1 << 20

// offer sends a body to an intake, and returns the status. A negative length is not declared.
func offer(t *testing.T, in *intake, body io.Reader, length int64, bulk bool, use func([]byte)) int {
	request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/events", body), httptest.NewRecorder()
	request.ContentLength = length
	err := in.withBody(reply, request, bulk, func(body []byte) error { use(body); return nil })
	problem, refused := errors.AsType[Problem](err)
	if !refused {
		assert.NoError(t, err)
		return http.StatusAccepted
	}
	if problem.Status == http.StatusTooManyRequests {
		assert.Equal(t, "1", reply.Header().Get("Retry-After"))
	}
	return problem.Status
}

func TestABodyOfAnySizeArrivesWhole(t *testing.T) {
	in, text := newIntake(8*mib), strings.Repeat("0123456789", codecs.MaxBatchBytes/10+1)
	for _, size := range []int{0, 1, smallBodyBytes, smallBodyBytes + 1, smallBodyBytes + 2, mediumBodyBytes + 1, codecs.MaxBatchBytes, codecs.MaxBatchBytes + 1} {
		for _, length := range []int64{int64(size), -1} {
			whole := false
			status := offer(t, in, strings.NewReader(text[:size]), length, false, func(body []byte) { whole = string(body) == text[:size] })
			if size > codecs.MaxBatchBytes {
				require.Equal(t, http.StatusRequestEntityTooLarge, status)
			} else {
				require.True(t, whole, "%d bytes, declared as %d", size, length)
			}
		}
	}
}

func TestBodiesOverTheQuotaWaitAndThenGet429(t *testing.T) {
	text := strings.Repeat("x", 2*mib)
	for name, c := range map[string]struct {
		length int64
		atOnce int64
	}{"declared": {2 * mib, 16}, "chunked": {-1, 2}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := newIntake(64 * mib)
				var held, accepted atomic.Int64
				var senders sync.WaitGroup
				for range 50 {
					senders.Go(func() {
						body := strings.NewReader(text)
						status := offer(t, in, body, c.length, false, func([]byte) {
							assert.LessOrEqual(t, held.Add(1), c.atOnce)
							time.Sleep(longestQueueing * 2 / 3)
							held.Add(-1)
							accepted.Add(1)
						})
						assert.Contains(t, []int{http.StatusAccepted, http.StatusTooManyRequests}, status)
						assert.Zero(t, body.Len(), "a refused client can finish sending")
					})
				}
				senders.Wait()
				require.Equal(t, 2*c.atOnce, accepted.Load(), "two rounds begin before the rest give up")
			})
		})
	}
}

func TestStalledSendersHoldUpOnlyTheirLike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newIntake(32 * mib)
		stall := func(length int64, sent int, bulk bool) {
			rest, sender := io.Pipe()
			t.Cleanup(func() { sender.CloseWithError(io.ErrUnexpectedEOF) })
			go offer(t, in, io.MultiReader(strings.NewReader(strings.Repeat("x", sent)), rest), length, bulk, func([]byte) {})
		}
		send := func(size int) int {
			synctest.Wait()
			return offer(t, in, strings.NewReader(strings.Repeat("x", size)), int64(size), false, func([]byte) {})
		}
		for range 100 {
			stall(smallBodyBytes, smallBodyBytes-1, false)
			stall(codecs.MaxBatchBytes, 10, false)
			stall(mediumBodyBytes, 2*smallBodyBytes, true)
		}
		require.Equal(t, http.StatusAccepted, send(2*mib))

		stall(-1, 2*smallBodyBytes, false)
		require.Equal(t, http.StatusTooManyRequests, send(2*mib))
		require.Equal(t, http.StatusAccepted, send(mediumBodyBytes))

		for range 10 {
			stall(mediumBodyBytes, 2*smallBodyBytes, false)
		}
		require.Equal(t, http.StatusTooManyRequests, send(mediumBodyBytes))
		began := time.Now()
		require.Equal(t, http.StatusAccepted, send(smallBodyBytes))
		require.Zero(t, time.Since(began))
	})
}

// pipeListener accepts one connection that is in memory, so that a test can move the clock of its deadlines.
type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	conn, open := <-l.conns
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (pipeListener) Close() error { return nil }

func TestOnlyTheSendingOfABodyHasADeadline(t *testing.T) {
	for name, c := range map[string]struct {
		pieces int
		pause  time.Duration
		want   int
	}{
		"steady":    {4, longestStall - time.Second, http.StatusAccepted},
		"stalled":   {4, longestStall + time.Second, http.StatusRequestTimeout},
		"trickling": {20, longestStall - time.Second, http.StatusRequestTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := newIntake(32 * mib)
				server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					err := in.withBody(w, r, false, func([]byte) error {
						time.Sleep(time.Hour)
						return r.Context().Err()
					})
					problem := Problem{Status: http.StatusAccepted}
					assert.True(t, err == nil || errors.As(err, &problem), "%v", err)
					w.WriteHeader(problem.Status)
				})}
				client, accepted := net.Pipe()
				listener := pipeListener{conns: make(chan net.Conn, 1)}
				listener.conns <- accepted
				close(listener.conns)
				require.ErrorIs(t, server.Serve(listener), net.ErrClosed)

				piece := strings.Repeat("x", 2*smallBodyBytes)
				var sender sync.WaitGroup
				sender.Go(func() {
					_, _ = fmt.Fprintf(client, "POST /events HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n", c.pieces*len(piece))
					for range c.pieces {
						_, _ = io.WriteString(client, piece)
						time.Sleep(c.pause)
					}
				})
				reply, err := http.ReadResponse(bufio.NewReader(client), nil)
				require.NoError(t, err)
				require.NoError(t, errors.Join(reply.Body.Close(), client.Close()))
				sender.Wait()
				time.Sleep(time.Second) // net/http lingers before it closes a connection.
				require.Equal(t, c.want, reply.StatusCode)
			})
		})
	}
}

func TestAFullBacklogWaitsForOneSyncWhateverItsOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		sync func(context.Context) error
		took time.Duration
	}{
		"it passes": {func(context.Context) error { time.Sleep(time.Second); return nil }, time.Second},
		"it fails":  {func(context.Context) error { return errors.New("a store is down") }, 0},
		"it hangs":  {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, longestCatchUp},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, syncs, began := backlog{limit: 100}, 0, time.Now()
				for range 8 {
					require.NoError(t, b.wait(t.Context(), func(ctx context.Context) error { syncs++; return c.sync(ctx) }))
					b.add(40)
				}
				require.Equal(t, 2, syncs)
				require.Equal(t, 2*c.took, time.Since(began))
			})
		})
	}
}
