// Command freshet runs and operates an activity-feed engine.
package main

import "github.com/freshetfeed/freshet"

func main() { freshet.Main() }
