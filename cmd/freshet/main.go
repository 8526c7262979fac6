// Command freshet runs and operates an activity-feed engine.
package main

import (
	_ "time/tzdata" // Imports name time zones, and a container image may have none.

	"github.com/freshetfeed/freshet"
)

func main() { freshet.Main() }
