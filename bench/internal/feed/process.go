package feed

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/freeze"
	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

// key is the service key of every side.
const key = "bench"

// Services are the flags that all benchmarks share. Without real services, one that can runs embedded.
type Services struct {
	Kafka         []string `help:"Brokers. scripts/services starts all three services."`
	Redis         string   `help:"A redis:// URL. The benchmark reads its memory, so nothing else should use it."`
	Elasticsearch string   `help:"An http:// URL."`
	Profiles      string   `type:"existingdir" help:"A folder for a CPU profile of freshet serve in each timed step."`
}

// abort carries an error out of a benchmark's steps, none of which can go on after one.
type abort struct{ error }

func check(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func caught(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			stop, ours := cause.(abort)
			if err = stop.error; !ours {
				panic(cause)
			}
		}
	}()
	work()
	return nil
}

// side is a process that does one side's work, in a namespace of its own.
type side struct {
	spec
	ctx      context.Context
	url      string
	process  *exec.Cmd
	stdin    io.Closer
	posted   []post
	profiles int
}

func (s Services) start(ctx context.Context, how spec) *side {
	how.Services, how.Namespace, how.Dir = s, "bench"+strings.ToLower(rand.Text()[:10]), must(os.MkdirTemp("", "freshet-bench-"))
	started := &side{spec: how, ctx: ctx}
	started.launch()
	return started
}

func (s *side) launch() {
	s.process = exec.CommandContext(s.ctx, must(os.Executable()), "feed-worker", string(must(json.Marshal(s.spec))))
	s.process.Stderr, s.stdin = os.Stderr, must(s.process.StdinPipe())
	lines := bufio.NewScanner(must(s.process.StdoutPipe()))
	check(s.process.Start())
	if !lines.Scan() {
		check(errors.Join(fmt.Errorf("%s did not start", s.Kind), s.process.Wait()))
	}
	s.url = lines.Text()
}

func (s *side) halt() { check(errors.Join(s.stdin.Close(), s.process.Wait())) }

// stop ends the process and removes what it has stored.
func (s *side) stop() {
	ctx := context.WithoutCancel(s.ctx)
	_, _ = s.stdin.Close(), s.process.Wait()
	check(os.RemoveAll(s.Dir))
	if s.Redis != "" {
		client := s.redis()
		for keys := range slices.Chunk(must(client.Keys(ctx, s.Namespace+":*").Result()), 1000) {
			check(client.Del(ctx, keys...).Err())
		}
		check(client.Close())
	}
	if s.Elasticsearch != "" {
		index := must(search.Elastic{URL: s.Elasticsearch}.Open(s.Namespace + "."))
		check(errors.Join(index.Drop(ctx), index.Close()))
	}
	if len(s.Kafka) > 0 {
		client, request := must(sarama.NewClient(s.Kafka, nil)), &sarama.DeleteTopicsRequest{Version: 3, Timeout: time.Minute}
		request.Topics = slices.DeleteFunc(slices.Clone(must(client.Topics())), func(topic string) bool { return !strings.HasPrefix(topic, s.Namespace+".") })
		must(must(client.Controller()).DeleteTopics(request))
		check(client.Close())
	}
}

func (s Services) redis() *redis.Client {
	options := must(redis.ParseURL(s.Redis))
	options.PoolSize, options.Protocol, options.ReadTimeout = 128, 2, time.Minute
	return redis.NewClient(options)
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 512, DisableCompression: true}}

func (s *side) try(method, path string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.ctx, method, s.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return text, err
}

func (s *side) get(path string) []byte { return must(s.try(http.MethodGet, path, nil)) }

func (s *side) call(path, body string) []byte {
	return must(s.try(http.MethodPost, path, strings.NewReader(body)))
}

func (s *side) sync() { s.call("/admin/sync", "") }

// send posts events in large requests.
func (s *side) send(query string, lines [][]byte) {
	for some := range slices.Chunk(lines, 5000) {
		must(s.try(http.MethodPost, "/events"+query, joined(some)))
	}
}

// load sends events as an import does, and waits for them.
func (s *side) load(lines [][]byte) {
	s.send("?lane=bulk", lines)
	s.sync()
}

// timed measures some work of the process.
func (s *side) timed(work func()) measure.Sample {
	if s.Profiles != "" && s.Kind == whole {
		s.profiles++
		file := filepath.Join(s.Profiles, fmt.Sprintf("%s-%02d.prof", s.Namespace, s.profiles))
		fmt.Fprintln(os.Stderr, "profiling into", file)
		s.call("/bench/profile", file)
		defer s.call("/bench/profile", "")
	}
	return s.used(work)
}

// rest waits until the process has finished what it does in the background.
func (s *side) rest() {
	const glance = 1500 * time.Millisecond
	for s.used(func() { topology.Sleep(s.ctx, glance) }).CPU > glance/8 {
	}
}

func (s *side) used(work func()) measure.Sample {
	before, _, err := measure.Usage(s.process.Process.Pid)
	began := time.Now()
	work()
	took := time.Since(began)
	after, peak, laterErr := measure.Usage(s.process.Process.Pid)
	check(errors.Join(err, laterErr))
	return measure.Sample{Elapsed: took, CPU: after - before, PeakBytes: peak}
}

// drain puts posts in Kafka, one to a record, while the process is paused, and times it until they are all in Redis.
func (s *side) drain(g *graph, posts []post) measure.Sample {
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Producer.Compression, config.Producer.Flush.Frequency = true, sarama.CompressionLZ4, 5*time.Millisecond
	producer, messages := must(sarama.NewSyncProducer(s.Kafka, config)), make([]*sarama.ProducerMessage, len(posts))
	for i, p := range posts {
		messages[i] = &sarama.ProducerMessage{Topic: s.Namespace + ".events", Key: sarama.StringEncoder(p.id), Value: sarama.ByteEncoder(g.line(p))}
	}
	check(freeze.Pause(s.process.Process))
	err := errors.Join(producer.SendMessages(messages), producer.Close())
	s.posted = append(s.posted, posts...)
	return s.used(func() {
		check(errors.Join(freeze.Resume(s.process.Process), err))
		s.sync()
	})
}

func sideOf(name, ratio string, run func() measure.Sample) measure.Side {
	return measure.Side{Name: name, Ratio: ratio, Run: func() (measure.Sample, error) { return run(), nil }}
}
