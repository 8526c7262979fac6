package cache

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A run is a stretch of time in which one server has taken every write to a key. Its name never recurs.
//
//   - A single server's is its process: the run id. A restart breaks every connection, so it is learnt on connecting.
//   - Under Sentinel it is a term as master: the replication id. A run id would not do, since a master that was deposed
//     copies its old marks back from a successor that lacked some pushes, and can be promoted again without a restart.
//   - In a cluster it is that and the node's config epoch, which rises when the node takes a slot from another. So a mark
//     that has been away does not count on its return.
//
// Those two change without breaking a connection, so each read asks for them in its own transaction. A new mark may name
// a run that has just ended, or another node's. That is safe: such a mark is void.

const runBytes = 12

func (t *Timelines) learnRun(ctx context.Context, conn *redis.Conn) error {
	info, err := conn.Info(ctx, "server").Result()
	run := field(info, "run_id")
	if mode := field(info, "redis_mode"); mode == "cluster" || mode == "sentinel" {
		return fmt.Errorf("the server is in %s mode: begin its address with redis+%[1]s:// or rediss+%[1]s://", mode)
	} else if run == "" {
		return errors.Join(errors.New("INFO server gives no run_id"), err)
	}
	t.run.Store(new(run[:min(len(run), runBytes)]))
	return nil
}

// field returns a value from an answer to INFO.
func field(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// atOnce runs commands on a key at one instant, and returns the run of the server that answered. If the key is moving
// to another node, the commands have empty results.
func (t *Timelines) atOnce(ctx context.Context, key string, commands ...redis.Cmder) (run string, err error) {
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		return inCluster(ctx, cluster, key, commands)
	}
	switch {
	case t.run.Load() == nil:
		return asMaster(ctx, t.client, commands)
	case len(commands) == 0:
		err = t.Ping(ctx)
	case len(commands) == 1:
		err = t.client.Process(ctx, commands[0])
	default:
		err = transact(ctx, t.client, commands)
	}
	return *t.run.Load(), err
}

func transact(ctx context.Context, client redis.Cmdable, commands []redis.Cmder) error {
	_, err := client.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.BatchProcess(ctx, commands...) })
	return err
}

func asMaster(ctx context.Context, client redis.Cmdable, commands []redis.Cmder) (run string, _ error) {
	info := redis.NewStringCmd(ctx, "info", "replication")
	if err := transact(ctx, client, append(commands, info)); err != nil {
		return "", err
	}
	if run = field(info.Val(), "master_replid"); len(run) < runBytes || field(info.Val(), "role") != "master" {
		return "", errors.New("INFO replication shows no master with a master_replid")
	}
	return run[:runBytes], nil
}

// inCluster follows no redirection: a node that is still importing a slot has its old epoch.
func inCluster(ctx context.Context, cluster *redis.ClusterClient, key string, commands []redis.Cmder) (run string, _ error) {
	info := redis.NewStringCmd(ctx, "cluster", "info")
	node, err := cluster.MasterForKey(ctx, key)
	if err == nil {
		run, err = asMaster(ctx, node, append(commands, info))
	}
	if err != nil {
		cluster.ReloadState(ctx)
		for _, command := range commands {
			if redis.HasErrorPrefix(command.Err(), "MOVED ") || redis.HasErrorPrefix(command.Err(), "ASK ") {
				return "", nil
			}
		}
		return "", err
	}
	epoch := field(info.Val(), "cluster_my_epoch")
	if epoch == "" {
		return "", errors.New("CLUSTER INFO gives no cluster_my_epoch")
	}
	return run + "." + epoch, nil
}
