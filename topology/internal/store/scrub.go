package store

import (
	"encoding/binary"
	"time"

	"github.com/syndtr/goleveldb/leveldb/util"
)

const scrubbedKey = "\xff\x00scrubbed"

// scrubRegularly rewrites the whole copy once in each period, counted across restarts. goleveldb would otherwise keep an
// overwritten value on disk for as long as few other keys near it change.
func (d *DB) scrubRegularly(period time.Duration) {
	for {
		stored, err := d.load(scrubbedKey)
		if err != nil {
			return
		}
		if last, _ := binary.Varint(stored); stored != nil {
			select {
			case <-d.closed:
				return
			case <-time.After(time.Until(time.UnixMilli(last).Add(period))):
				err = d.db.CompactRange(util.Range{})
			}
		}
		if err != nil || d.db.Put([]byte(scrubbedKey), binary.AppendVarint(nil, time.Now().UnixMilli()), nil) != nil {
			return
		}
	}
}
