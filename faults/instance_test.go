//go:build linux

package faults

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/testenv"
)

const apiKey = "key-of-the-fault-suite"

// instance is a freshet serve process, under a supervisor that is the test. Only call and wanted suit other goroutines.
type instance struct {
	t               *testing.T
	name, addr, dir string
	log             string
	flags           []string
	mounted         bool
	wanted          atomic.Bool
	process         *exec.Cmd
	exited          chan struct{}
}

func newInstance(t *testing.T, name string, flags ...string) *instance {
	in := &instance{t: t, name: name, addr: testenv.FreeAddr(t), dir: t.TempDir(), log: filepath.Join(cmp.Or(*logs, t.TempDir()), name+".log")}
	in.flags = append([]string{"serve", "--listen", in.addr, "--data-dir", in.data(), "--api-key", apiKey}, flags...)
	t.Cleanup(func() {
		if in.process != nil {
			in.end(syscall.SIGKILL)
		}
		if in.mounted {
			require.NoError(t, syscall.Unmount(in.dir, 0))
		}
		if text, _ := os.ReadFile(in.log); t.Failed() && *logs == "" {
			t.Logf("the log of %s ends:\n%s", name, text[max(len(text)-6000, 0):])
		}
	})
	return in
}

func (in *instance) data() string { return filepath.Join(in.dir, "data") }

func (in *instance) client() feedtest.Client {
	return feedtest.Client{T: in.t, URL: "http://" + in.addr, Key: apiKey}
}

func (in *instance) start() {
	log, err := os.OpenFile(in.log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	require.NoError(in.t, err)
	process, exited := exec.CommandContext(context.Background(), *binary, in.flags...), make(chan struct{})
	process.Stderr = io.MultiWriter(log) // Through a pipe, which no limit on files touches.
	require.NoError(in.t, process.Start())
	in.process, in.exited = process, exited
	in.wanted.Store(true)
	go func() {
		defer close(exited)
		_ = process.Wait()
		_, _ = fmt.Fprintln(log, "--", time.Now().Format(time.TimeOnly), process.ProcessState)
		_ = log.Close()
	}()
}

// revive starts an instance again that has given up, as one may that starts while a service is away. A crash fails the test.
func (in *instance) revive() {
	select {
	case <-in.exited:
		require.Equal(in.t, 1, in.process.ProcessState.ExitCode(), "%s has crashed", in.name)
		in.t.Logf("%s gave up, and is started again", in.name)
		in.start()
	default:
	}
}

func (in *instance) signal(s syscall.Signal) { _ = in.process.Process.Signal(s) }

// end sends a signal, unless it is 0, and waits for the process to exit.
func (in *instance) end(s syscall.Signal) {
	in.signal(s)
	select {
	case <-in.exited:
	case <-time.After(time.Minute):
		in.t.Errorf("%s has not stopped within a minute", in.name)
		in.signal(syscall.SIGQUIT)
		<-in.exited
	}
	if in.process.ProcessState.ExitCode() > 1 {
		in.t.Errorf("%s has crashed", in.name)
	}
	in.wanted.Store(false)
	in.process = nil
}

const diskSize = "size=2g"

// ownDisk puts the data folder on a file system in memory, where that is allowed.
func (in *instance) ownDisk() {
	in.mounted = syscall.Mount("tmpfs", in.dir, "tmpfs", 0, diskSize) == nil
}

// fillDisk shrinks that file system to what it holds. Without one it forbids the process to write to files.
func (in *instance) fillDisk() (heal func()) {
	if !in.mounted {
		limit := func(size uint64) {
			_ = unix.Prlimit(in.process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil) // It may have given up.
		}
		limit(0)
		return func() { limit(unix.RLIM_INFINITY) }
	}
	resize := func(size string) error { return syscall.Mount("tmpfs", in.dir, "tmpfs", syscall.MS_REMOUNT, size) }
	testenv.Await(in.t, "the disk to shrink", func() bool {
		var disk syscall.Statfs_t
		return syscall.Statfs(in.dir, &disk) == nil && resize(fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree+1)) == nil
	})
	return func() { require.NoError(in.t, resize(diskSize)) }
}

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

// call makes a request. Without an answer the status is 0, and the body says why.
func (in *instance) call(ctx context.Context, timeout time.Duration, method, path string, body []byte) (int, []byte) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+in.addr+path, bytes.NewReader(body))
	if err != nil {
		return 0, []byte(err.Error())
	}
	request.Header.Set("Authorization", "Bearer "+apiKey)
	response, err := web.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, body
}

// fleet is the instances of one namespace.
type fleet struct {
	t         *testing.T
	instances []*instance
	turn      atomic.Int64
	// pending is what faults have yet to get done. Each is tried until it reports true.
	pending []func() bool
}

func (f *fleet) running() []*instance {
	return slices.DeleteFunc(slices.Clone(f.instances), func(in *instance) bool { return !in.wanted.Load() })
}

// next returns each instance in turn, whatever its state.
func (f *fleet) next() *instance { return f.instances[int(f.turn.Add(1))%len(f.instances)] }

// patience is how long a recovery may take.
const patience = 3 * time.Minute

// await fails with every instance's goroutines in its log unless a condition, which gives its obstacle, comes to hold.
func (f *fleet) await(obstacle func() string) {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		for _, in := range f.running() {
			in.revive()
		}
		why := obstacle()
		if why == "" {
			return
		} else if time.Since(began) > patience {
			for _, in := range f.running() {
				in.end(syscall.SIGQUIT)
			}
			f.t.Fatalf("after %s: %s", patience, why)
		}
	}
}

// recover returns how long it takes until every instance has passed a sync and is ready.
func (f *fleet) recover() time.Duration {
	began := time.Now()
	f.await(func() string {
		running := f.running()
		obstacles := make([]string, len(running))
		var asking sync.WaitGroup
		for i, in := range running {
			asking.Go(func() {
				status, body := in.call(f.t.Context(), time.Minute, http.MethodPost, "/admin/sync", nil)
				if status == http.StatusOK {
					status, body = in.call(f.t.Context(), time.Minute, http.MethodGet, "/readyz", nil)
				}
				if status != http.StatusOK {
					obstacles[i] = fmt.Sprintf("%s answers %d %s\n", in.name, status, body)
				}
			})
		}
		asking.Wait()
		return strings.Join(obstacles, "")
	})
	took := time.Since(began)
	f.await(func() string {
		if f.pending = slices.DeleteFunc(f.pending, func(done func() bool) bool { return done() }); len(f.pending) > 0 {
			return "a fault's request is not answered"
		}
		return ""
	})
	return took
}
