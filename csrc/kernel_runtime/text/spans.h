
// A table of spans starts with the counts of its groups and of a span's columns. A group has the index of its first
// entry, its plane, and a base for each column; an entry has an offset from each base. The columns are the number of
// the first point, one for each of SPAN_ROWS, and, if any span is at an edge or indices are needed, x and 2y + is_edge.
typedef struct { const int* group; const short* entry; i64 column_count; } Span;

INLINE Span make_span(const int* group, const short* entry, i64 column_count) {
  Span span = {group, entry, column_count};
  return span;
}

INLINE i64 get_group_column(Span s, i64 column) { return s.group[2 + column]; }
INLINE i64 get_entry_column(Span s, i64 column) { return s.entry[column]; }
INLINE i64 get_span_column(Span s, i64 column) { return get_group_column(s, column) + s.entry[column]; }
INLINE i64 get_span_length(Span s) { return s.entry[s.column_count] - s.entry[0]; }
INLINE i64 get_span_z(Span s) { return s.group[1]; }
INLINE i64 get_span_y(Span s) { return get_span_column(s, SPAN_ROWS + 2) >> 1; }
INLINE i64 get_span_x(Span s) { return get_span_column(s, SPAN_ROWS + 1); }
INLINE int is_span_at_edge(Span s) { return s.column_count > SPAN_ROWS + 1 && get_span_column(s, SPAN_ROWS + 2) & 1; }

// relative_end counts from the group's first point.
INLINE int is_whole_interior_span(Span s, i64 relative_end) {
  return s.entry[0] < relative_end && s.entry[s.column_count] <= relative_end && !is_span_at_edge(s);
}

INLINE i64 count_points(const int* table) { return table[2 + table[0] * (table[1] + 2) + 2]; }
INLINE const int* get_next_group(Span s) { return s.group + s.column_count + 2; }
INLINE i64 get_group_end(Span s) { return get_next_group(s)[2]; }

INLINE Span find_first_span(const int* table, const int* group) {
  return make_span(group, (const short*)(table + 2 + (table[0] + 1) * (table[1] + 2)) + (i64)group[0] * table[1], table[1]);
}

INLINE Span find_next_group(Span s, const int* table) { return find_first_span(table, get_next_group(s)); }

// Returns the span that holds the point with a number.
INLINE Span find_span(const int* table, i64 number) {
  const int* group = table + 2;
  for (i64 count = table[0], stride = table[1] + 2; count > 1; count -= count / 2)
    if (group[count / 2 * stride + 2] <= number) group += count / 2 * stride;
  Span s = find_first_span(table, group);
  for (i64 count = get_next_group(s)[0] - group[0] - 1; count > 1; count -= count / 2)
    if ((i64)group[2] + s.entry[count / 2 * s.column_count] <= number) s.entry += count / 2 * s.column_count;
  return s;
}

// Returns the offset of a point in a compact buffer, or -1. A run has its first point, and then its offset and length.
PURE_FUNCTION i64 search_runs(const i64* table, i64 count, i64 point) {
  if (count == 0) return -1;
  for (; count > 1; count -= count / 2)
    if (table[count / 2 * 2] <= point) table += count / 2 * 2;
  return (u64)(point - table[0]) < (u32)table[1] ? (table[1] >> 32) + point - table[0] : -1;
}

INLINE i64 find_compact_offset(const Uniform* u, i64 slot, i64 z, i64 y, i64 x) {
  return search_runs(u->runs[slot].table, u->runs[slot].count, (z * u->size[slot][1] + y) * u->size[slot][2] + x);
}
