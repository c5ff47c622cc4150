// Which road pieces a row sees: those of the cells around its own, nearest cell first, until its
// slots are full. Pieces are stored by cell, so in each row of the grid they make one run.

#define WINDOW (2 * DISC_RADIUS + 2)

// The part of the grid that discs around a cell can reach. What lies off the grid reads as empty.
typedef struct Window {
    const int32_t *starts;
    int32_t column[WINDOW], row[WINDOW]; // offsets into `starts`
    int32_t on_grid[WINDOW];             // a mask for each row
} Window;

typedef struct Run {
    int32_t first, end;
} Run;

INLINE void open_window(Window *window, const DriveMap *map, int column, int row) {
    int columns = map->header.grid_columns, rows = map->header.grid_rows;
    window->starts = map->cell_starts;
    for (int i = 0; i < WINDOW; i++) {
        int y = row - DISC_RADIUS + i;
        window->column[i] = min_i(max_i(column - DISC_RADIUS + i, 0), columns);
        window->on_grid[i] = -(y >= 0 && y < rows);
        window->row[i] = (y & window->on_grid[i]) * columns;
    }
}

// The pieces of one row of the window, from column `left` to `right`.
INLINE Run window_run(const Window *window, size_t row, size_t left, size_t right) {
    const int32_t *starts = window->starts + window->row[row];
    return (Run){starts[window->column[left]] & window->on_grid[row],
                 starts[window->column[right + 1]] & window->on_grid[row]};
}

INLINE int run_length(Run run) {
    return run.end - run.first;
}

// The pieces of the nearest so many cells.
typedef struct Patch {
    int cells, pieces;
    int32_t bounds[WINDOW][2]; // of each row's run
} Patch;

// Starts with the whole rings among the nearest `cells`.
INLINE void start_patch(Patch *patch, const Window *window, const Tables *tables, int cells) {
    const Disc *disc = &tables->discs[tables->cells[cells].disc];
    patch->cells = disc->cells;
    patch->pieces = 0;
    for (size_t row = disc->first_row, last = 2 * DISC_RADIUS - row; row <= last; row++) {
        size_t half = disc->half_width[row];
        Run run = window_run(window, row, DISC_RADIUS - half, DISC_RADIUS + half);
        patch->bounds[row][0] = run.first;
        patch->bounds[row][1] = run.end;
        patch->pieces += run_length(run);
    }
}

// Leaves the most cells that hold fewer than `slots` pieces, but not all, and returns the next
// cell's pieces. Any `guess` gives the same answer; that of the cell next door gives it sooner.
INLINE Run fit_patch(Patch *patch, const Window *window, const Tables *tables, int slots,
                     int guess) {
    start_patch(patch, window, tables, guess);
    if (3 * patch->pieces > 4 * slots || 4 * patch->pieces < 3 * slots) { // pieces go with area
        guess = (patch->cells + 1) * (slots + 1) / (patch->pieces + 1);
        start_patch(patch, window, tables, min_i(guess, DISC_CELLS - 1));
    }
    while (patch->pieces >= slots) {
        Cell cell = tables->cells[--patch->cells];
        Run run = window_run(window, cell.row, cell.column, cell.column);
        bool right = cell.column >= DISC_RADIUS;
        patch->bounds[cell.row][right] += right ? -run_length(run) : run_length(run);
        patch->pieces -= run_length(run);
    }
    for (;; patch->cells++) {
        Cell cell = tables->cells[patch->cells];
        Run run = window_run(window, cell.row, cell.column, cell.column);
        if (cell.column == DISC_RADIUS) {
            patch->bounds[cell.row][0] = patch->bounds[cell.row][1] = run.first;
        }
        if (patch->pieces + run_length(run) >= slots || patch->cells == DISC_CELLS - 1) {
            return run;
        }
        bool right = cell.column >= DISC_RADIUS;
        patch->bounds[cell.row][right] += right ? run_length(run) : -run_length(run);
        patch->pieces += run_length(run);
    }
}

// Writes whole vectors, so up to 2 * VECTOR_WIDTH entries past the end.
INLINE uint32_t *append_run(uint32_t *list, Run run) {
    const int step = sizeof(RoadPiece);
    WideInt offsets = WIDE_INDICES * step + run.first * step;
    uint32_t *end = list + run_length(run);
    do {
        wide_store(list, (Wide)offsets);
        wide_store(list + VECTOR_WIDTH, (Wide)(offsets + VECTOR_WIDTH * step));
        offsets += 2 * VECTOR_WIDTH * step;
        list += 2 * VECTOR_WIDTH;
    } while (list < end);
    return end;
}

static void choose_roads(const Tables *tables, const DriveMap *map, int slots, RoadChoice *choice) {
    Window window;
    open_window(&window, map, choice->column, choice->row);
    Patch patch;
    Run last = fit_patch(&patch, &window, tables, slots, choice->last_cell);
    choice->last_cell = patch.cells;
    uint32_t *next = choice->pieces;
    Cell cell = tables->cells[patch.cells];
    for (size_t row = cell.low_row; row <= cell.high_row; row++) {
        next = append_run(next, (Run){patch.bounds[row][0], patch.bounds[row][1]});
    }
    last.end = min_i(last.end, last.first + slots - patch.pieces);
    next = append_run(next, last);
    choice->count = (int32_t)(next - choice->pieces);
}

INLINE void update_road_choice(const Context *context, const DriveMap *map, Vec at,
                               RoadChoice *choice) {
    // Shifted, so that truncation rounds down. Far off the grid, one cell is as empty as another.
    Vec cell = scale(sub(at, map->header.grid_corner), 1 / ROAD_CELL);
    int column = (int)clamp_f(cell.x + 32, 0, FAR) - 32,
        row = (int)clamp_f(cell.y + 32, 0, FAR) - 32;
    if ((choice->count < 0) | (choice->column != column) | (choice->row != row)) {
        choice->column = column;
        choice->row = row;
        choose_roads(context->tables, map, context->layout.roads.repeats, choice);
    }
}
