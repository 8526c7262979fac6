package api

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	// burstSeconds is how many seconds' worth of requests a caller may make at once.
	burstSeconds = 2
	// maxCallers bounds the buckets, and the tokens that are remembered. The longest idle is forgotten first.
	maxCallers = 1 << 16
)

// limits holds a token bucket for each caller whose role has a rate.
type limits struct {
	rates   map[Role]float64
	buckets *lru.Cache[caller, *rate.Limiter]
}

func newLimits(rates map[Role]float64) *limits {
	buckets, _ := lru.New[caller, *rate.Limiter](maxCallers) // Only a size below 1 fails.
	return &limits{rates, buckets}
}

// take counts a request, or refuses it and says when to come back.
func (l *limits) take(w http.ResponseWriter, who caller) error {
	perSecond := l.rates[who.role]
	if perSecond == 0 {
		return nil
	}
	bucket, found := l.buckets.Get(who)
	if !found {
		bucket = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(burstSeconds*perSecond)))
		if earlier, raced, _ := l.buckets.PeekOrAdd(who, bucket); raced {
			bucket = earlier
		}
	}
	now := time.Now()
	if bucket.AllowN(now, 1) {
		return nil
	}
	w.Header().Set("Retry-After", strconv.Itoa(max(int(math.Ceil((1-bucket.TokensAt(now))/perSecond)), 1)))
	return Problem{Status: http.StatusTooManyRequests, Detail: fmt.Sprintf("over the limit of %g requests a second", perSecond)}
}
