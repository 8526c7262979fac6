// Command extended is freshet, with all its commands, and both example extensions.
package main

import (
	"github.com/freshetfeed/freshet"
	"github.com/freshetfeed/freshet/examples/notifications"
	"github.com/freshetfeed/freshet/examples/trending"
)

func main() { freshet.Main(trending.Extension(), notifications.Extension()) }
