
// The rows of a buffer that lie outside its dense range. The table has a bit for each row, and running counts.
typedef struct { i64 dense_start, dense_count, first_row; const u64* table; char* origin; i64 plane, row; } Ghosts;

INLINE int is_ghost_row(const Ghosts* g, i64 row) { return (u64)row - g->dense_start >= (u64)g->dense_count; }

// Returns the index of a ghost row among the packed ones.
INLINE i64 find_ghost_row(const Ghosts* g, i64 row) {
  u64 i = row - g->first_row;
  const u64* pair = g->table + g->table[i >> 12] + (i >> 6 & 63) * 2;
  return pair[1] + ones_count(pair[0] & (((u64)1 << (i & 63)) - 1));
}

INLINE char* locate_ghost(const Ghosts* g, i64 size, i64 z, i64 y, i64 x) { return g->origin + (z * g->plane + y * g->row + x) * size; }
