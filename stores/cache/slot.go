package cache

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// clusterSlots is the number of hash slots in a Redis Cluster.
const clusterSlots = 16384

// slot returns the hash slot of a key. One server holds all the keys of a slot, so outside a cluster there is only slot 0.
func (t *Timelines) slot(key string) int {
	if _, cluster := t.client.(*redis.ClusterClient); !cluster {
		return 0
	}
	return hashSlot(key)
}

// hashSlot is CLUSTER KEYSLOT, which go-redis does not export: the CRC-16/XMODEM of the key's hash tag, or of the whole key.
func hashSlot(key string) int {
	_, afterBrace, _ := strings.Cut(key, "{")
	tag, _, closed := strings.Cut(afterBrace, "}")
	if closed && tag != "" {
		key = tag
	}
	var sum uint16
	for i := range len(key) {
		sum ^= uint16(key[i]) << 8
		for range 8 {
			carry := sum >> 15
			sum = sum<<1 ^ carry*0x1021
		}
	}
	return int(sum % clusterSlots)
}

// node returns the client of the server that holds a key. It follows no redirection.
func (t *Timelines) node(ctx context.Context, key string) (*redis.Client, error) {
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, key)
	}
	return t.client.(*redis.Client), nil
}

// eachNode visits every server that holds keys.
func (t *Timelines) eachNode(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	if cluster, ok := t.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, visit)
	}
	return visit(ctx, t.client.(*redis.Client))
}
