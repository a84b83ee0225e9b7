package backend

// Queue is a FIFO queue that reuses its storage.
type Queue[T any] struct {
	items []T
	head  int
	// PoppedCount is the number of calls of Pop, and so the absolute index of the front item.
	PoppedCount int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// Push appends item at the back.
func (q *Queue[T]) Push(item T) {
	if len(q.items) == cap(q.items) && q.head >= q.Len() {
		length := copy(q.items, q.items[q.head:])
		clear(q.items[length:])
		q.items = q.items[:length]
		q.head = 0
	}
	q.items = append(q.items, item)
}

// At returns the item at offset from the front.
func (q *Queue[T]) At(offset int) *T { return &q.items[q.head+offset] }

// Pop removes and returns the front item.
func (q *Queue[T]) Pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head++
	q.PoppedCount++
	return item
}
