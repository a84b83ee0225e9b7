
// The argument block. Package arguments fills it in.
typedef struct { i64 lo[3], hi[3]; } Box;
typedef struct { i64 check, index, length, id; } Fault;
// Bit 0 of denied is set if loads are not allowed, and bit 1 for stores.
typedef struct { char* origin; i64 plane, row; Box box; i64 denied, next; } Piece;
typedef struct { i64 size[SLOTS][3], stride[VIEWS][2]; Value value; OPTIONAL_UNIFORM_FIELDS } Uniform;
typedef struct {
  Box interior, chunk;
  i64 block_rows, block_columns, blocks_per_row, block_count;
  i64 id;
  Fault* fault;
  int* failed;
  u64 atomic;
  i64 first_block;
  char* scratch;
  void* partials[PARTIALS];
  void* view[VIEWS];
  Uniform uniform;
  Piece piece[PIECES];
#if TILE_STEPS
  struct { Box chunk, interior; } tile_step[TILE_STEPS];
  struct { Box allocated, owned; char *source, *destination; } tiled_array[TILED_ARRAYS];
#endif
} Args;

// A handle is its slot's index plus 1.
INLINE i64 get_buffer_size(const Uniform* uniform, i64 handle, i64 axis) { return uniform->size[handle - 1][axis]; }
INLINE int needs_atomic_update(const Args* args, i64 handle) { return args->atomic >> (handle - 1) & 1; }
INLINE int has_earlier_failure(const Args* args) { return LOAD_FLAG(args->failed) != 0; }

INLINE int contains_point(const Box* b, i64 z, i64 y, i64 x) {
  return b->lo[0] <= z && z < b->hi[0] && b->lo[1] <= y && y < b->hi[1] && b->lo[2] <= x && x < b->hi[2];
}

INLINE i64 compute_offset(const Piece* p, i64 size, i64 z, i64 y, i64 x) { return (z * p->plane + y * p->row + x) * size; }

// Returns the address of an element in an array at base that has the strides of the buffer's first piece.
INLINE char* locate_from_base(const void* base, const Args* args, i64 handle, i64 size, i64 z, i64 y, i64 x) {
  return (char*)base + compute_offset(&args->piece[handle - 1], size, z, y, x);
}

INLINE char* locate_in_first_piece(const Args* args, i64 handle, i64 size, i64 z, i64 y, i64 x) {
  return locate_from_base(args->piece[handle - 1].origin, args, handle, size, z, y, x);
}

// The analysis puts every index that passes its check in some piece, so the last needs no test.
INLINE char* locate(const Args* args, i64 handle, i64 size, i64 z, i64 y, i64 x) {
  const Piece* p = &args->piece[handle - 1];
  while (UNLIKELY(p->next != 0) && !contains_point(&p->box, z, y, x)) p = &args->piece[p->next];
  return p->origin + compute_offset(p, size, z, y, x);
}

// Returns 0 unless a declared region allows the load or the store.
INLINE char* locate_within_limits(const Args* args, i64 handle, i64 size, i64 is_store, i64 z, i64 y, i64 x) {
  for (const Piece* p = &args->piece[handle - 1];; p = &args->piece[p->next]) {
    if (!(p->denied >> is_store & 1) && contains_point(&p->box, z, y, x)) return p->origin + compute_offset(p, size, z, y, x);
    if (!p->next) return 0;
  }
}

// The current row of a block of items, the count of its remaining rows, and its columns.
typedef struct { i64 z, y, row_count, left, right; } RowCursor;

INLINE RowCursor find_block(const Args* args, i64 block) {
  const Box* chunk = &args->chunk;
  i64 height = chunk->hi[1] - chunk->lo[1], row = block / args->blocks_per_row * args->block_rows;
  RowCursor cursor;
  cursor.z = DIMS < 3 ? 0 : chunk->lo[0] + row / height;
  cursor.y = DIMS < 2 ? 0 : chunk->lo[1] + (DIMS < 3 ? row : row % height);
  cursor.row_count = min_i64(args->block_rows, height * (chunk->hi[0] - chunk->lo[0]) - row);
  cursor.left = chunk->lo[2] + block % args->blocks_per_row * args->block_columns;
  cursor.right = min_i64(cursor.left + args->block_columns, chunk->hi[2]);
  return cursor;
}

INLINE void advance_row(const Args* args, RowCursor* cursor) {
  cursor->row_count--;
  if (DIMS > 1) cursor->y++;
  if (DIMS > 2 && cursor->y == args->chunk.hi[1]) {
    cursor->y = args->chunk.lo[1];
    cursor->z++;
  }
}
