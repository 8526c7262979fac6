package search_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/stores/search"
)

// realNamespace skips a test that has no real search server.
func realNamespace(t *testing.T) string {
	if testenv.RealSearch() == "" {
		t.Skip("needs a real search server")
	}
	return testenv.Namespace(t)
}

func openReal(t *testing.T, namespace string, wrappers ...search.Wrapper) search.Index {
	index, err := search.Elastic{URL: testenv.RealSearch()}.Open(namespace+".", wrappers...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, index.Close()) })
	_, err = index.Open(t.Context(), "one")
	require.NoError(t, err)
	return index
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// gateway stands for what a managed service has in front of its server. It answers with the status that refuse returns,
// unless that is 0.
func gateway(refuse func(body []byte) int) search.Wrapper {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Body == nil {
				return next.RoundTrip(r)
			}
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return nil, err
			}
			if status := refuse(body); status != 0 {
				return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(`{"message":"not allowed"}`))}, nil
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			return next.RoundTrip(r)
		})
	}
}

// counting counts the answers that have a status.
func counting(status int, count *int) search.Wrapper {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && response.StatusCode == status {
				*count++
			}
			return response, err
		})
	}
}

// longPosts returns n posts, each of which takes about 100 KB in a request.
func longPosts(n int) (docs []search.Doc) {
	var text strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&text, "%064d ", i)
	}
	for i := range n {
		d := fromSink(fmt.Sprint(i), "posts/0", int64(i+1))
		d.Entry.Content = text.String()
		docs = append(docs, d)
	}
	return docs
}

func TestABatchThatIsLargerThanARequest(t *testing.T) {
	namespace, refusals, docs := realNamespace(t), 0, longPosts(120)
	settings := testenv.AskSearch[json.RawMessage](t, http.MethodGet, "_nodes/settings?filter_path=nodes.*.settings.http.max_content_length", "")
	if !strings.Contains(string(settings), `"10mb"`) {
		t.Skip("the search server's http.max_content_length is not 10mb")
	}
	index := openReal(t, namespace, counting(http.StatusRequestEntityTooLarge, &refusals))
	search.SetBulkBytes(index, 100<<20)
	write(t, index, docs...)
	require.Equal(t, 1, refusals)
	require.Len(t, find(t, index, search.Query{}, codecs.Top, 200), len(docs))

	write(t, openReal(t, namespace, counting(http.StatusRequestEntityTooLarge, &refusals)), docs...)
	require.Equal(t, 1, refusals, "by default every request is small enough")
}

func TestAGatewayThatTakesOnlySmallRequests(t *testing.T) {
	limit, refusals, docs := 1<<20, 0, longPosts(30)
	small := gateway(func(body []byte) int {
		if len(body) > limit {
			refusals++
			return http.StatusRequestEntityTooLarge
		}
		return 0
	})
	index := openReal(t, realNamespace(t), small)
	write(t, index, docs...)
	require.Len(t, find(t, index, search.Query{}, codecs.Top, 200), len(docs))
	require.Equal(t, 2, refusals)
	write(t, index, docs...)
	require.Equal(t, 2, refusals, "the limit is remembered")

	limit = 50_000
	_, err := index.Write(t.Context(), docs)
	require.ErrorContains(t, err, "raise http.max_content_length")
	require.NotErrorIs(t, err, search.ErrRefused, "the post waits, and is not given up")
}

func TestNoSettingIsNeeded(t *testing.T) {
	for _, refused := range []string{"auto_expand_replicas", "refresh_interval", "merge.policy", "sort.field"} {
		namespace := realNamespace(t)
		index := openReal(t, namespace, gateway(func(body []byte) int {
			if bytes.Contains(body, []byte(refused)) {
				return http.StatusBadRequest
			}
			return 0
		}))
		older, newer := doc("older", "a", 1, 1), doc("newer", "a", 2, 1)
		write(t, index, older, newer)
		require.Equal(t, []codecs.Ref{newer.Entry.Ref(), older.Entry.Ref()}, find(t, index, search.Query{}, codecs.Top, 10), refused)
		require.NoError(t, search.Scores.Put(t.Context(), index, "now", time.Now().Add(time.Hour), []search.Score{{Place: 1}}), refused)
		settings := testenv.AskSearch[json.RawMessage](t, http.MethodGet, namespace+".entries*/_settings?flat_settings=true", "")
		require.Equal(t, refused != "sort.field", strings.Contains(string(settings), "sort.field"), "what is worth more is kept")
	}
}
