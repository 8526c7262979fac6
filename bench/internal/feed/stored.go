package feed

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
)

var storeNames = [...]string{"the log", "other tables", "streams, for 7 days", "local state", "Redis", "the index"}

type indexRow struct {
	Index string `json:"index"`
	Bytes int64  `json:"store.size,string"`
}

// indices returns the side's indices of entries.
func (s *side) indices() (rows []indexRow) {
	server := &side{ctx: s.ctx, url: s.Elasticsearch}
	check(json.Unmarshal(server.get("/_cat/indices/"+s.Namespace+".g*?format=json&bytes=b"), &rows))
	return rows
}

// lineage returns what opens the side's index.
func (s *side) lineage() string {
	parts := strings.Split(s.indices()[0].Index, "-")
	return parts[len(parts)-2]
}

// stored returns the bytes in each store, if all are real.
func (s *side) stored() (bytes []int64) {
	if len(s.Kafka) == 0 || s.Redis == "" || s.Elasticsearch == "" {
		return nil
	}
	bytes = make([]int64, len(storeNames))
	var topics map[string]int64
	check(json.Unmarshal(s.call("/bench/kafka", ""), &topics))
	for topic, size := range topics {
		switch {
		case topic == s.Namespace+".log-table":
			bytes[0] += size
		case strings.HasSuffix(topic, "-table"):
			bytes[1] += size
		default:
			bytes[2] += size
		}
	}
	_ = filepath.Walk(s.Dir, func(_ string, file fs.FileInfo, gone error) error {
		if gone == nil {
			bytes[3] += file.Size()
		}
		return nil
	})
	bytes[4], bytes[5] = int64(s.redisInfo("memory", "used_memory")), s.indices()[0].Bytes
	return bytes
}
