/* Sorting on a GPU. Each block sorts a tile in shared memory: several short rows, or a piece of a
 * long one. Pieces are then merged in global memory, a launch for each level. If only a few items
 * are kept, each piece gives just its best, and those are sorted in turn. */
#include "sort/gpu/merge_path.h"

#include <inttypes.h>

enum {
    MOST_THREADS = 256,
    MOST_SHARED_BYTES = 48 << 10,
    /* Short rows fill no larger a tile, so that a processor can hold several blocks. */
    ROOMY_TILE_BITS = 10,
    /* A round of selection must shrink the rows this many times. */
    LEAST_SHRINKAGE = 4,
    STEP_CYCLES = 10,
};

/* Rows of items in global memory, end to end; with no tensors, the operands themselves. */
typedef struct Rows {
    Tensors tensors;
    int64_t length;
} Rows;

typedef struct GpuSorter {
    Sorter *sorter;
    ColumnTypes types;
    int thread_bits, tile_bits; /* the most */
} GpuSorter;

static int bits_to_count(int64_t count)
{
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* Each level reads one half and writes the other. */
static int64_t tile_cells(int bits)
{
    return (INT64_C(2) << bits) + (INT64_C(2) << bits) / SKEW_PERIOD;
}

static int64_t tile_bytes(const GpuSorter *g, int bits)
{
    int64_t bytes =
        g->sorter->order.keys.count ? 0 : round_up(INT64_C(1) << bits, BUFFER_ALIGNMENT);
    FOR_EACH (type, g->types)
        bytes += round_up(tile_cells(bits) * element_bytes(type), BUFFER_ALIGNMENT);
    return bytes;
}

static Rows make_rows(GpuSorter *g, int64_t length)
{
    Arena *arena = g->sorter->code.arena;
    Rows rows = {.length = length};
    FOR_EACH (type, g->types)
        vec_push(arena, &rows.tensors, tensor_create(arena, type, g->sorter->rows * length));
    return rows;
}

static Columns present_row(Sorter *s, Rows rows)
{
    return (Columns){.tensors = rows.tensors, .start = times(&s->code, s->row, rows.length)};
}

static void end_gpu_launch(Sorter *s, const char *method, const char *job, int64_t steps)
{
    SortLaunch launch = {.launch = code_end(&s->code),
                         .method = method,
                         .description =
                             arena_printf(s->code.arena, "%" PRId64 " rows: %s\n", s->rows, job),
                         .work = s->rows * steps * STEP_CYCLES};
    vec_push(s->code.arena, &s->launches, launch);
}

/* A tile is cut into segments, each for one piece of one row. */
typedef struct Tile {
    int bits, segment_bits;
    int64_t length, pieces; /* of a row */
    Register block, thread;
    Tensors tensors;
    View marks;
} Tile;

typedef struct Cell {
    Register segment_start, place; /* in the tile, and in the segment */
    Register piece, count;         /* the segment's items; none if it is past the last row */
} Cell;

/* Also makes the cell's row the present one. */
static Cell cell_at(Sorter *s, const Tile *tile, Register at)
{
    Code *c = &s->code;
    Register bits = number(c, tile->segment_bits), segment = shifted_right(c, at, bits);
    Cell cell = {.segment_start = shifted_left(c, segment, bits)};
    cell.place = minus(c, at, cell.segment_start);
    segment = plus(c, times(c, tile->block, 1 << (tile->bits - tile->segment_bits)), segment);
    s->row = with_number(c, OP_DIVIDE, segment, tile->pieces);
    cell.piece = minus(c, segment, times(c, s->row, tile->pieces));
    Register rest = minus(c, number(c, tile->length), shifted_left(c, cell.piece, bits));
    cell.count =
        instr_select(&c->builder, below(c, s->row, number(c, s->rows)),
                     with_number(c, OP_MINIMUM, rest, 1 << tile->segment_bits), number(c, 0));
    return cell;
}

/* For moving items in and out: neighbouring threads take neighbours in global memory. */
static Cell moved_cell(Sorter *s, const Tile *tile, Register turn)
{
    Code *c = &s->code;
    Register at = plus(c, times(c, turn, (1 << tile->bits) / CHUNK), tile->thread);
    int64_t segments = 1 << (tile->bits - tile->segment_bits);
    if (s->stride > 1)
        at = plus(c, times(c, with_number(c, OP_AND, at, segments - 1), 1 << tile->segment_bits),
                  with_number(c, OP_DIVIDE, at, segments));
    return cell_at(s, tile, at);
}

/* The cell's segment, in the half that holds runs of 2^level. */
static Columns runs_of(Code *c, const Tile *tile, Cell cell, Register level)
{
    Register half = times(c, with_number(c, OP_AND, level, 1), 1 << tile->bits);
    return (Columns){tile->tensors, plus(c, half, cell.segment_start), true};
}

static Tile begin_tile(GpuSorter *g, int64_t length)
{
    Sorter *s = g->sorter;
    Code *c = &s->code;
    Tile tile = {.segment_bits = (int)min_i64(bits_to_count(length), g->tile_bits),
                 .length = length};
    tile.pieces = ceil_div(length, 1 << tile.segment_bits);
    int64_t filled = min_i64(tile.segment_bits + bits_to_count(s->rows), ROOMY_TILE_BITS);
    tile.bits = (int)clamp_i64(max_i64(filled, tile.segment_bits), CHUNK_BITS, g->tile_bits);
    int64_t blocks = ceil_div(s->rows * tile.pieces, 1 << (tile.bits - tile.segment_bits));
    code_begin_grid(c, blocks, (1 << tile.bits) / CHUNK, &tile.block, &tile.thread);
    FOR_EACH (type, g->types)
        vec_push(c->arena, &tile.tensors, code_shared(c, type, tile_cells(tile.bits)).tensor);
    if (!s->order.keys.count)
        tile.marks = code_shared(c, ELEMENT_U32, (2 << tile.bits) / CHUNK);
    return tile;
}

static void fill_tile(Sorter *s, const Tile *tile, Rows from)
{
    Code *c = &s->code;
    LOOP (c, turn, number(c, 0), number(c, CHUNK)) {
        Cell cell = moved_cell(s, tile, turn);
        WHEN (c, below(c, cell.place, cell.count)) {
            Register at = plus(c, times(c, cell.piece, 1 << tile->segment_bits), cell.place);
            store_item(c, runs_of(c, tile, cell, number(c, 0)), cell.place,
                       from.tensors.count ? load_item(c, present_row(s, from), at)
                                          : item_from_operands(s, at));
        }
    }
    code_barrier(c, FENCE_SHARED, "threads merge items of the tile that others loaded, along TIDx");
}

static Merge tile_merge(Code *c, const Tile *tile, Cell cell, Register level)
{
    Merge merge = {runs_of(c, tile, cell, level),
                   runs_of(c, tile, cell, with_number(c, OP_ADD, level, 1)), cell.count, level,
                   tile->marks};
    if (merge.marks.tensor)
        merge.marks.start =
            times(c, shifted_right(c, cell.segment_start, number(c, CHUNK_BITS)), 2);
    return merge;
}

static void sort_tile(Sorter *s, const Tile *tile)
{
    Code *c = &s->code;
    Register own = times(c, tile->thread, CHUNK);
    LOOP (c, level, number(c, 0), number(c, tile->segment_bits)) {
        /* At first a thread has several whole pairs. */
        Register size_bits =
            with_number(c, OP_MINIMUM, with_number(c, OP_ADD, level, 1), CHUNK_BITS);
        LOOP (c, part, number(c, 0), shifted_right(c, number(c, CHUNK), size_bits)) {
            Cell cell = cell_at(s, tile, plus(c, own, shifted_left(c, part, size_bits)));
            Merge merge = tile_merge(c, tile, cell, level);
            merge_chunk(s, &merge, cell.place, shifted_left(c, number(c, 1), size_bits));
        }
        if (tile->marks.tensor && tile->segment_bits > CHUNK_BITS) {
            code_barrier(c, FENCE_SHARED, "one thread checks the marks of a merge, along TIDx");
            Cell cell = cell_at(s, tile, own);
            Merge merge = tile_merge(c, tile, cell, level);
            mend_pair(s, &merge, cell.place);
        }
        code_barrier(c, FENCE_SHARED,
                     "threads read runs of the tile that others merged, along TIDx");
    }
}

/* Puts the first `kept` of each piece end to end in `to`, or with no tensors there, in the results.
 */
static void empty_tile(Sorter *s, const Tile *tile, Rows to, int64_t kept)
{
    Code *c = &s->code;
    LOOP (c, turn, number(c, 0), number(c, CHUNK)) {
        Cell cell = moved_cell(s, tile, turn);
        Columns sorted = runs_of(c, tile, cell, number(c, tile->segment_bits));
        WHEN (c, below(c, cell.place, with_number(c, OP_MINIMUM, cell.count, s->kept))) {
            if (to.tensors.count)
                store_item(c, present_row(s, to), plus(c, times(c, cell.piece, kept), cell.place),
                           load_item(c, sorted, cell.place));
            else
                write_item(s, cell.place, load_position(c, sorted, cell.place));
        }
    }
}

static void sort_pieces(GpuSorter *g, Rows from, Rows to, int64_t kept, const char *method)
{
    Sorter *s = g->sorter;
    Tile tile = begin_tile(g, from.length);
    fill_tile(s, &tile, from);
    sort_tile(s, &tile);
    empty_tile(s, &tile, to, kept);
    end_gpu_launch(s, method,
                   arena_printf(s->code.arena, "sort %" PRId64 " items in pieces of %d",
                                from.length, 1 << tile.segment_bits),
                   from.length * (tile.segment_bits + 1));
}

/* Opens a kernel and a branch in it, with `each` threads for each row. Gives the thread's number
 * among those. */
static Register begin_rows(GpuSorter *g, int64_t each)
{
    Sorter *s = g->sorter;
    Code *c = &s->code;
    int64_t all = s->rows * each, threads = 1 << min_i64(g->thread_bits, bits_to_count(all));
    Register block, thread;
    code_begin_grid(c, ceil_div(all, threads), threads, &block, &thread);
    Register own = plus(c, times(c, block, threads), thread);
    code_branch(c, below(c, own, number(c, all)));
    s->row = with_number(c, OP_DIVIDE, own, each);
    return minus(c, own, times(c, s->row, each));
}

static void end_rows(Sorter *s, const char *job, int64_t steps)
{
    code_close(&s->code);
    end_gpu_launch(s, "merge sort", job, steps);
}

static Merge row_merge(Sorter *s, Rows from, Rows to, const Tensor *marks, int level)
{
    Code *c = &s->code;
    return (Merge){present_row(s, from), present_row(s, to), number(c, s->length), number(c, level),
                   marks ? (View){marks, times(c, s->row, marks->count / s->rows), 1} : (View){0}};
}

static void merge_pieces(GpuSorter *g, Rows from)
{
    Sorter *s = g->sorter;
    Code *c = &s->code;
    int64_t chunks = ceil_div(s->length, CHUNK);
    Rows to = make_rows(g, s->length);
    const Tensor *marks =
        s->order.keys.count ? NULL : tensor_create(c->arena, ELEMENT_U32, s->rows * 2 * chunks);
    for (int level = g->tile_bits; INT64_C(1) << level < s->length; level++) {
        Register place = times(c, begin_rows(g, chunks), CHUNK);
        Merge merge = row_merge(s, from, to, marks, level);
        merge_chunk(s, &merge, place, number(c, CHUNK));
        end_rows(s, arena_printf(c->arena, "merge runs of %" PRId64, INT64_C(1) << level),
                 s->length);
        if (marks) {
            place = times(c, begin_rows(g, ceil_div(s->length, INT64_C(2) << level)),
                          INT64_C(2) << level);
            merge = row_merge(s, from, to, marks, level);
            mend_pair(s, &merge, place);
            end_rows(s, "check the merges", chunks);
        }
        Rows merged = to;
        to = from;
        from = merged;
    }
    Register place = begin_rows(g, s->kept);
    write_item(s, place, load_position(c, present_row(s, from), place));
    end_rows(s, "gather", s->kept);
}

static GpuSorter start(Sorter *s, const GpuLimits *limits)
{
    GpuSorter g = {.sorter = s, .types = column_types(s)};
    int64_t threads = min_i64(MOST_THREADS, min_i64(limits->block_threads, limits->threads[0]));
    g.thread_bits = 63 - __builtin_clzll((uint64_t)threads);
    g.tile_bits = g.thread_bits + CHUNK_BITS;
    while (g.tile_bits > CHUNK_BITS &&
           tile_bytes(&g, g.tile_bits) > min_i64(limits->shared_bytes, MOST_SHARED_BYTES))
        g.tile_bits--;
    /* Padding to a power of two, and a last block, may take a number past the last item's. */
    s->code.is_narrow = s->rows * s->length < INT32_MAX / 4;
    return g;
}

void sort_on_gpu(Sorter *s, const GpuLimits *limits)
{
    GpuSorter g = start(s, limits);
    int64_t piece = INT64_C(1) << g.tile_bits;
    Rows rows = {.length = s->length};
    while (rows.length > piece && s->kept * LEAST_SHRINKAGE <= piece) {
        Rows best =
            make_rows(&g, rows.length / piece * s->kept + min_i64(rows.length % piece, s->kept));
        sort_pieces(&g, rows, best, s->kept, "selection");
        rows = best;
    }
    Rows runs = rows.length > piece ? make_rows(&g, rows.length) : (Rows){0};
    sort_pieces(&g, rows, runs, piece, "tile sort");
    if (runs.tensors.count)
        merge_pieces(&g, runs);
}
