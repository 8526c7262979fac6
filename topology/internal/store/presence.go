package store

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"
)

// maxPerWord is about where a filter stops telling keys apart.
const maxPerWord = 16

// presence is a Bloom filter of every key that a DB has held. Looking for a key that is not there is the first thing
// that happens to each new one, and goleveldb takes microseconds over it: it searches its skip list, and then the index
// and filter of several files. This takes one word of memory. In a DB of many millions of keys it fills up, and
// goleveldb is asked as before.
type presence struct {
	words    []atomic.Uint64
	complete atomic.Bool
	closing  atomic.Bool
	misses   atomic.Int64
}

func newPresence(bytes int) *presence { return &presence{words: make([]atomic.Uint64, bytes/8)} }

var hashSeed = maphash.MakeSeed()

func (p *presence) bits(hash uint64) (*atomic.Uint64, uint64) {
	return &p.words[uint64(uint32(hash))*uint64(len(p.words))>>32], 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63)
}

func (p *presence) add(key []byte) {
	if word, mask := p.bits(maphash.Bytes(hashSeed, key)); word.Load()&mask != mask {
		word.Or(mask)
	}
}

func (p *presence) lacks(key string) bool {
	word, mask := p.bits(maphash.String(hashSeed, key))
	return p.complete.Load() && word.Load()&mask != mask
}

// surveyDue counts a look for an absent key, and reports true once, when there have been enough for a survey to pay. A
// survey reads every key, which would slow the start.
func (p *presence) surveyDue() bool { return p.misses.Add(1) == 2000 && !p.closing.Load() }

// survey adds the keys that the DB held when it was opened. Writes add their own meanwhile.
func (p *presence) survey(db *leveldb.DB) {
	keys := db.NewIterator(nil, &opt.ReadOptions{DontFillCache: true})
	defer keys.Release()
	for n := 0; keys.Next(); n++ {
		if n == maxPerWord*len(p.words) || p.closing.Load() {
			return
		}
		p.add(keys.Key())
	}
	p.complete.Store(keys.Error() == nil)
}
