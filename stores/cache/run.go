package cache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A run is an unbroken stretch of time in which one server process is a master. It loses no write during a run, except with
// the whole key. A run is named by the replication id, which Redis draws anew at each start and each promotion.
//
// A server can be demoted and promoted again without breaking a connection, so every round trip ends by asking for the run.
// If the answer is a run that had begun before the commands were sent, they were all executed in that run.

// runBytes is how much of a replication id names a run.
const runBytes = 12

// replication is what a server says of itself at the end of a round trip.
type replication struct {
	run      string // empty on a replica
	replicas int
}

// errReplica is the cause when the server that was written to turns out not to be a master.
var errReplica = errors.New("the Redis server is a replica")

// unsuitable is a server that Freshet cannot use at the address that it was given.
type unsuitable struct{ error }

// inspect checks the server behind each new connection to a plain address.
//
// Embedded Redis and some proxies show no replication id. Their run is named by the run id of the process, which cannot change
// without breaking the connection.
func (t *Timelines) inspect(ctx context.Context, conn *redis.Conn) error {
	server, err := conn.Info(ctx, "server").Result()
	if err != nil {
		return err
	}
	for _, name := range []string{"redis_mode", "server_mode"} { // Valkey has the second.
		mode := field(server, name)
		if mode == "cluster" || mode == "sentinel" {
			return unsuitable{fmt.Errorf("the server is in %s mode: begin its address with redis+%[1]s:// or rediss+%[1]s://", mode)}
		}
	}
	info, err := conn.Info(ctx, "replication").Result()
	if err != nil && !isRefusal(err) {
		return err
	}
	if field(info, "master_replid") != "" {
		t.processRun.Store(nil)
		return nil
	}
	id := field(server, "run_id")
	if id == "" {
		return unsuitable{errors.New("INFO gives neither a master_replid nor a run_id")}
	}
	t.processRun.Store(new(runOf(id)))
	return nil
}

func runOf(id string) string { return id[:min(len(id), runBytes)] }

// field returns a value from an answer to INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// isRefusal reports whether an error is an answer of the server's, and not a failure to reach it.
func isRefusal(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	return answered
}

// firstError returns the error of the first command that has one.
func firstError(commands []redis.Cmder) error {
	for _, command := range commands {
		if err := command.Err(); err != nil {
			return err
		}
	}
	return nil
}

// exchange sends commands to one server in one round trip, and asks it for its run. It succeeds although the server refuses
// some of the commands: each of those has its own error.
//
// It uses no transaction, since a full Redis 6 refuses even reads in one.
func (t *Timelines) exchange(ctx context.Context, node *redis.Client, commands []redis.Cmder) (replication, error) {
	info := redis.NewStringCmd(ctx, "info", "replication")
	if t.processRun.Load() == nil {
		commands = append(slices.Clip(commands), info)
	}
	_, err := node.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BatchProcess(ctx, commands...) })
	refused := firstError(commands)
	if cluster, ok := t.client.(*redis.ClusterClient); ok && (err != nil || refused != nil) {
		cluster.ReloadState(ctx) // A slot may have moved.
	}
	// go-redis gives the commands no error if the server has refused the connection itself, as for a wrong password.
	if err != nil && (refused == nil || !isRefusal(err)) {
		return replication{}, err
	}
	if run := t.processRun.Load(); run != nil {
		return replication{run: *run}, nil
	}
	if field(info.Val(), "role") != "master" {
		return replication{}, info.Err()
	}
	replicas, _ := strconv.Atoi(field(info.Val(), "connected_slaves"))
	return replication{runOf(field(info.Val(), "master_replid")), replicas}, nil
}
