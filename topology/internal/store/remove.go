package store

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/syndtr/goleveldb/leveldb/storage"
)

// folders keeps this process from opening a copy while it is being removed. Runtimes of two generations share some
// folders, so the lock cannot belong to one of them.
var folders sync.RWMutex

// RemoveIfClosed deletes a copy that was last closed before a time. It leaves one that is open, in any process.
func RemoveIfClosed(dir string, before time.Time) error {
	folders.Lock()
	defer folders.Unlock()
	info, err := os.Stat(dir)
	if os.IsNotExist(err) {
		return nil
	}
	if err != nil || !info.ModTime().Before(before) || isOpen(dir) {
		return err
	}
	invalidate(dir) // If a crash cuts the removal short, the rest must not pass for a whole copy.
	return os.RemoveAll(dir)
}

func isOpen(dir string) bool {
	files, err := storage.OpenFile(dir, true) // It takes the folder's lock.
	return err != nil || files.Close() != nil
}

// invalidate makes the next Open start afresh.
func invalidate(dir string) { _ = os.WriteFile(filepath.Join(dir, "CURRENT"), nil, 0o600) }

// noteClosing sets the folder's time, which [RemoveIfClosed] goes by. If that fails, the copy is only removed sooner.
func (d *DB) noteClosing() {
	if d.dir != "" {
		_ = os.Chtimes(d.dir, time.Time{}, time.Now())
	}
}
