package views

import "github.com/freshetfeed/freshet/processors"

// Stores returns the stores that the feeds were opened with.
func (f *Feeds) Stores() processors.Config { return processors.Config{Cache: f.cache, Index: f.index} }
