package store

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnOverwrittenValueLeavesTheDisk(t *testing.T) {
	dir, marker := t.TempDir(), []byte("q7x2-overwritten-j9k")
	onDisk := func() bool {
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		for _, file := range files {
			if data, _ := os.ReadFile(file); bytes.Contains(data, marker) {
				return true
			}
		}
		return false
	}
	cache := NewCache(1<<20, 1)
	defer func() { require.NoError(t, cache.Close()) }()
	db, err := Open(Options{Dir: dir, Cache: cache, MaxAge: time.Hour})
	require.NoError(t, err)
	require.NoError(t, db.Write(0, []Change{{"k", marker}}, 1))
	require.NoError(t, db.Close())
	db, err = Open(Options{Dir: dir, Cache: cache, MaxAge: 2 * time.Second})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.Write(0, []Change{{"k", []byte("new")}}, 2))
	require.True(t, onDisk())
	require.Eventually(t, func() bool { return !onDisk() }, time.Minute, 50*time.Millisecond)
}
