package feed

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/internal/measure"
)

//go:embed framework.py
var frameworkSource string

// streamFramework is handed each post's readers, and writes them to empty feeds under a side's namespace.
func (c *Command) streamFramework(beside *side, posts []post, workers int) measure.Sample {
	server := must(redis.ParseURL(c.Redis))
	host, port, err := net.SplitHostPort(server.Addr)
	check(err)
	var audiences [][]int32
	for _, p := range posts {
		audiences = append(audiences, append([]int32{p.author}, c.followers[p.author]...))
	}
	python := exec.CommandContext(c.ctx, c.Python, "-c", frameworkSource)
	python.Stderr, python.Stdin = os.Stderr, bytes.NewReader(must(json.Marshal(map[string]any{
		"redis":  map[string]any{"host": host, "port": port, "db": server.DB, "password": server.Password},
		"prefix": beside.Namespace + ":" + rand.Text()[:6] + ":", "cap": feedCap, "workers": workers, "posts": audiences,
	})))
	took := must(time.ParseDuration(strings.TrimSpace(string(must(python.Output()))) + "s"))
	return measure.Sample{Elapsed: took, CPU: python.ProcessState.UserTime() + python.ProcessState.SystemTime()}
}
