// Package graph holds the declarations of a topology's streams, tables and groups. [New] checks that they fit together, and
// [Graph.Bind] plans them into topics and consumer groups. It does no I/O and runs no handler.
package graph
