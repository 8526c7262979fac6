package search

// SetBulkBytes sets the size at which an index on a server takes a bulk request to be full.
func SetBulkBytes(index Index, n int64) { index.(*elastic).bulkBytes.Store(n) }

// ErrClosed is the answer of an embedded index that has been closed.
var ErrClosed = errClosed
