package search

import (
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// Score is a post's place in the global hot list at the end of a period. It holds no text.
type Score struct {
	Place      int       `json:"place"`
	PostID     string    `json:"objectId"`
	Author     string    `json:"actorId"`
	Scope      string    `json:"scope,omitempty"`
	PublishAt  time.Time `json:"publishAt"`
	HotScore   float64   `json:"hotScore"`
	Engagement float64   `json:"engagement"`
	Like       int       `json:"like"`
	Comment    int       `json:"comment"`
	Share      int       `json:"share"`
	UV         int       `json:"uv"`
	Frozen     bool      `json:"frozen"`
}

// Scores holds past hot scores.
var Scores = Archive[Score]{shelf{"hot-scores-v1", `"objectId": {"type": "keyword"}, "actorId": {"type": "keyword"}, "scope": {"type": "keyword"},
  "publishAt": {"type": "date"}, "hotScore": {"type": "double"}, "engagement": {"type": "double"},
  "like": {"type": "long"}, "comment": {"type": "long"}, "share": {"type": "long"}, "uv": {"type": "long"}, "frozen": {"type": "boolean"}`}}

// Finding is one balance of an audit.
type Finding struct {
	Place int  `json:"place"`
	Even  bool `json:"even"`
	topology.Balance
}

const tallyMapping = `{"properties": {"count": {"type": "long"}, "xor": {"type": "keyword"}}}`

// Findings holds the results of audits, by the hour in which they were made.
var Findings = Archive[Finding]{shelf{"audit-v1", `"even": {"type": "boolean"}, "stream": {"type": "keyword"}, "group": {"type": "keyword"},
  "window": {"type": "date"}, "emitted": ` + tallyMapping + `, "consumed": ` + tallyMapping}}
