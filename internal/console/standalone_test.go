package console_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/IBM/sarama"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
)

// revenue is the example job, as a program.
type revenue struct {
	t      *testing.T
	binary string
	env    []string
}

func buildRevenue(t *testing.T, env ...string) revenue {
	binary := filepath.Join(t.TempDir(), "revenue")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../examples/revenue").CombinedOutput()
	require.NoError(t, err, string(output))
	return revenue{t, binary, append(env, "REVENUE_API_KEY=secret", "REVENUE_DRAIN=0s", "HOME="+t.TempDir())}
}

func (r revenue) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(context.WithoutCancel(r.t.Context()), r.binary, args...)
	command.Env = r.env
	return command
}

func (r revenue) run(args ...string) string {
	r.t.Helper()
	output, err := r.command(args...).CombinedOutput()
	require.NoError(r.t, err, string(output))
	return string(output)
}

// serve returns once an instance is ready. It runs until stop is called or the test ends.
func (r revenue) serve(dir string, args ...string) (c feedtest.Client, stop func()) {
	r.t.Helper()
	log, err := os.CreateTemp(r.t.TempDir(), "log")
	require.NoError(r.t, err)
	command := r.command(append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}, args...)...)
	command.Stderr = log
	require.NoError(r.t, command.Start())
	logged := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	stop = sync.OnceFunc(func() {
		_ = command.Process.Signal(os.Interrupt) // If it has ended, Wait says how.
		require.NoError(r.t, errors.Join(command.Wait(), log.Close()), logged())
	})
	r.t.Cleanup(stop)
	testenv.Await(r.t, "an instance to be ready", func() bool { return strings.Contains(logged(), "msg=ready") })
	return feedtest.Client{T: r.t, URL: regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(logged())[1], Key: "secret"}, stop
}

func requireRevenue(c feedtest.Client, customer, want string) {
	c.T.Helper()
	require.Equal(c.T, want+"\n", c.Expect(http.StatusOK, http.MethodGet, "/revenue/"+customer, "").Body)
}

// writeOrders creates the topic as someone else's program would have, and writes pairs of a customer and an order.
func writeOrders(t *testing.T, brokers []string, orders ...[2]string) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Producer.Retry.Max = true, 50
	admin, err := sarama.NewClusterAdmin(brokers, config)
	require.NoError(t, err)
	require.NoError(t, admin.CreateTopic("orders", &sarama.TopicDetail{NumPartitions: 4, ReplicationFactor: 1}, false))
	t.Cleanup(func() { require.NoError(t, errors.Join(admin.DeleteTopic("orders"), admin.Close())) })
	producer, err := sarama.NewSyncProducer(brokers, config)
	require.NoError(t, err)
	for _, order := range orders {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "orders", Key: sarama.StringEncoder(order[0]), Value: sarama.StringEncoder(order[1])})
		require.NoError(t, err)
	}
	require.NoError(t, producer.Close())
}

func TestAStandaloneJobsDeadLetterIsFoundInTheConsoleAndReplayedAfterAFix(t *testing.T) {
	if len(testenv.RealKafka()) == 0 {
		t.Skip("the browser is part of the run on real services")
	}
	writeOrders(t, testenv.RealKafka(),
		[2]string{"otter", `{"cents":500,"currency":"EUR"}`}, [2]string{"otter", `{"cents":1000,"currency":"CHF"}`}, [2]string{"heron", `{"cents":7,"currency":"EUR"}`})
	job := buildRevenue(t, "REVENUE_KAFKA="+os.Getenv("FRESHET_KAFKA"), "REVENUE_NAMESPACE="+testenv.Namespace(t))
	dirA, dirB := t.TempDir(), t.TempDir()
	a, stopA := job.serve(dirA)
	b, stopB := job.serve(dirB)
	a.Sync()
	requireRevenue(b, "otter", "500")
	require.Equal(t, 2, strings.Count(job.run("status", "--server", a.URL), "(processors, api): ready"))

	stopA()
	a, _ = job.serve(dirA, "--rates", "EUR=100,CHF=105")
	stopB()
	b, _ = job.serve(dirB, "--rates", "EUR=100,CHF=105")

	browser := openTab(t)
	browser.do("opening the console", chromedp.Navigate(b.URL+"/console/#key=secret"))
	browser.see(".node", "revenue")
	require.Equal(t, "Topology,Tables,Dead letters", browser.eval(`[...document.querySelectorAll('nav a')].map(a => a.textContent)`))
	browser.click("nav a", "Dead letters")
	browser.see("tbody tr", "revenue", `there is no rate for "CHF"`)
	browser.click("tbody button", "Replay")
	browser.see("#notice", "Replayed 1.")
	b.Sync()
	requireRevenue(a, "otter", "1550")
	browser.click("nav a", "Tables")
	browser.see("tbody tr", "otter", "1550")
	_, complaints := browser.drain()
	require.Empty(t, complaints)
}

func TestAStandaloneJobIsOperatedOnEmbeddedKafka(t *testing.T) {
	job, dir := buildRevenue(t), t.TempDir()
	require.Contains(t, job.run("topology"), "processor revenue (exactly once)")
	c, stop := job.serve(dir)
	c.Expect(http.StatusOK, http.MethodPost, "/orders/otter", `{"cents":500,"currency":"EUR"}`)
	c.Expect(http.StatusOK, http.MethodPost, "/orders/otter", `{"cents":1000,"currency":"CHF"}`)
	c.Sync()
	requireRevenue(c, "otter", "500")
	require.Contains(t, job.run("dlq", "--server", c.URL), `there is no rate for "CHF"`)
	metrics := c.Expect(http.StatusOK, http.MethodGet, "/metrics", "").Body
	require.Contains(t, metrics, "revenue_lookups_total 1\n")
	require.Contains(t, metrics, `freshet_dead_letters{group="revenue"} 1`)
	require.Contains(t, c.Expect(http.StatusOK, http.MethodGet, "/openapi.json", "").Body, `"/admin/dlq"`)
	feedtest.Client{T: t, URL: c.URL, Key: "wrong"}.Expect(http.StatusUnauthorized, http.MethodGet, "/revenue/otter", "")

	stop()
	c, stop = job.serve(dir, "--rates", "EUR=100,CHF=105")
	require.Contains(t, job.run("dlq", "replay", "--all", "--server", c.URL), "replayed 1")
	c.Sync()
	requireRevenue(c, "otter", "1550")

	// A reset reads the refused order again, so its letter must not be replayed as well.
	c.Expect(http.StatusOK, http.MethodPost, "/orders/heron", `{"cents":100,"currency":"USD"}`)
	c.Sync()
	stop()
	c, _ = job.serve(dir, "--rates", "EUR=100,CHF=105,USD=90")
	job.run("rebuild", "revenue", "--yes", "--server", c.URL)
	require.Contains(t, job.run("dlq", "replay", "--all", "--server", c.URL), "replayed 0")
	requireRevenue(c, "heron", "90")
	require.Contains(t, job.run("rebuild", "--all", "--yes", "--server", c.URL), "generation 2 is live")
	requireRevenue(c, "otter", "1550")
}
