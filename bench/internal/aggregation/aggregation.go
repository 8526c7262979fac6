// Package aggregation compares stream processors on one job: add each record's amount to its key's sum, and write the
// new sum to an output topic. Every side reads the same topic on the same broker, in a process of its own.
package aggregation

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/internal/measure"
)

//go:embed Streams.java
var streamsSource []byte

// Command is the benchmark's flags.
type Command struct {
	Kafka     []string `required:"" help:"Brokers. scripts/services starts one."`
	KafkaJars string   `required:"" type:"existingdir" help:"Folder with the jars of Kafka Streams. scripts/services installs them."`
	Records   int      `default:"3000000" help:"Records of input."`
	Keys      int      `default:"1000000" help:"Keys to draw from."`
	Runs      int      `default:"3" help:"Runs of each side."`
	Threads   int      `default:"2" help:"Stream threads of Kafka Streams."`
	Only      []string `default:"goka-zipf,kafka-streams,goka-uniform,goka-restore" enum:"goka-zipf,kafka-streams,goka-uniform,goka-restore" help:"Which ratios to measure."`

	cluster *cluster
	dir     string
	count   int
}

// Run runs the comparisons and prints the report.
func (c *Command) Run(ctx context.Context) (err error) {
	if c.cluster, err = connect(c.Kafka); err != nil {
		return err
	}
	if c.dir, err = os.MkdirTemp("", "freshet-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.cluster.drop(c.cluster.prefix), os.RemoveAll(c.dir)) }()
	if err := os.WriteFile(filepath.Join(c.dir, "Streams.java"), streamsSource, 0o600); err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 1, uint64(c.Keys-1))
	var report measure.Report
	err = c.throughput(ctx, &report, "zipf", func(int) int { return int(zipf.Uint64()) }, "goka-zipf", "kafka-streams")
	if err == nil {
		err = c.throughput(ctx, &report, "uniform", func(int) int { return random.IntN(c.Keys) }, "goka-uniform")
	}
	if err == nil && slices.Contains(c.Only, "goka-restore") {
		err = c.restore(ctx, &report, random.Perm(c.Keys))
	}
	if err != nil {
		return err
	}
	return report.Print(os.Stdout)
}

// name returns a prefix that no other input or run has.
func (c *Command) name() string {
	c.count++
	return fmt.Sprintf("%s-%03d", c.cluster.prefix, c.count)
}

func (c *Command) load(records int, key func(int) int) (*input, error) {
	in := &input{topic: c.name() + ".amounts", sums: map[string]int64{}}
	if err := c.cluster.create(in.topic); err != nil {
		return nil, err
	}
	return in, c.cluster.add(in, records, key)
}

// throughput times each side from its first record until the offsets of its last are committed.
func (c *Command) throughput(ctx context.Context, report *measure.Report, work string, key func(int) int, ratios ...string) error {
	if ratios = slices.DeleteFunc(ratios, func(name string) bool { return !slices.Contains(c.Only, name) }); len(ratios) == 0 {
		return nil
	}
	in, err := c.load(c.Records, key)
	if err != nil {
		return err
	}
	var sides []measure.Side
	for _, ratio := range append([]string{"freshet"}, ratios...) {
		side := strings.TrimSuffix(ratio, "-"+work)
		sides = append(sides, measure.Side{Name: side, Ratio: ratio, Run: func() (measure.Sample, error) {
			name := c.name()
			if err := errors.Join(c.cluster.create(name+".totals"), c.cluster.create(name+".warm-up")); err != nil {
				return measure.Sample{}, err
			}
			_, sample, err := c.work(ctx, side, name, in)
			return sample, errors.Join(err, c.cluster.drop(name))
		}})
	}
	return report.Compare(work, c.Records, c.Runs, sides...)
}

// restore has each side write a table with one record for each key. A run then starts the side with an empty folder
// and one more record to handle, and is timed until it does.
func (c *Command) restore(ctx context.Context, report *measure.Report, keys []int) error {
	var sides []measure.Side
	for _, side := range []string{"freshet", "goka"} {
		in, err := c.load(len(keys), func(i int) int { return keys[i] })
		name := c.name()
		if err == nil {
			err = c.cluster.create(name + ".totals")
		}
		if err == nil {
			_, _, err = c.work(ctx, side, name, in)
		}
		if err != nil {
			return err
		}
		sides = append(sides, measure.Side{Name: side, Ratio: "goka-restore", Run: func() (measure.Sample, error) {
			if err := c.cluster.add(in, 1, func(int) int { return keys[len(keys)-1] }); err != nil {
				return measure.Sample{}, err
			}
			sample, _, err := c.work(ctx, side, name, in)
			return sample, err
		}})
	}
	return report.Compare("restore", len(keys), c.Runs, sides...)
}

func (c *Command) process(ctx context.Context, side, name, data string, in *input) (*exec.Cmd, error) {
	brokers := strings.Join(c.Kafka, ",")
	if side == "kafka-streams" {
		return exec.CommandContext(ctx, "java", "-Xms1g", "-Xmx2g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
			"-cp", filepath.Join(c.KafkaJars, "*"), filepath.Join(c.dir, "Streams.java"),
			brokers, in.topic, groupOf(name), name+".totals", name+".warm-up", data, strconv.Itoa(in.records), strconv.Itoa(c.Threads)), nil
	}
	self, err := os.Executable()
	return exec.CommandContext(ctx, self, "worker", side, "--kafka", brokers, "--input", in.topic, "--output", name+".totals", "--name", name, "--data", data), err
}

// work runs a side over what is left of an input, and checks its output. It measures the start and the rest apart.
func (c *Command) work(ctx context.Context, side, name string, in *input) (start, rest measure.Sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	data := filepath.Join(c.dir, c.name())
	process, err := c.process(ctx, side, name, data, in)
	if err != nil {
		return start, rest, err
	}
	process.Stderr = os.Stderr
	stdin, errIn := process.StdinPipe()
	stdout, errOut := process.StdoutPipe()
	if err := errors.Join(errIn, errOut, process.Start()); err != nil {
		return start, rest, err
	}
	lines, began, used := bufio.NewScanner(stdout), time.Time{}, time.Duration(0)
	lap := func() measure.Sample {
		now := time.Now()
		cpu, peak, usageErr := measure.Usage(process.Process.Pid)
		sample := measure.Sample{Elapsed: now.Sub(began), CPU: cpu - used, PeakBytes: peak}
		began, used, err = now, cpu, errors.Join(err, usageErr)
		return sample
	}
	for _, want := range []string{"booting", "started"} {
		if !lines.Scan() || lines.Text() != want {
			cancel()
			return start, rest, errors.Join(fmt.Errorf("the worker did not print %q", want), process.Wait())
		}
		start = lap()
	}
	err = errors.Join(err, c.cluster.awaitCommit(ctx, groupOf(name), in))
	rest = lap()
	if err = errors.Join(err, stdin.Close(), process.Wait(), os.RemoveAll(data)); err == nil {
		err = c.cluster.verify(name+".totals", in)
	}
	return start, rest, err
}
