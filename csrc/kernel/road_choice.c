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
    int32_t first = starts[window->column[left]], end = starts[window->column[right + 1]];
    return (Run){first, first + ((end - first) & window->on_grid[row])};
}

INLINE Run disc_run(const Window *window, const Disc *disc, size_t row) {
    size_t half = disc->half_width[row];
    return window_run(window, row, DISC_RADIUS - half, DISC_RADIUS + half);
}

INLINE Run cell_run(const Window *window, const Tables *tables, int index) {
    Cell cell = tables->cells[index];
    return window_run(window, cell.row, cell.column, cell.column);
}

INLINE int run_length(Run run) {
    return run.end - run.first;
}

#define FOR_EACH_DISC_ROW(row, disc)                                                               \
    for (size_t row = (disc)->first_row, row##_last = 2 * DISC_RADIUS - row; row <= row##_last;    \
         row++)

INLINE int disc_count(const Window *window, const Disc *disc) {
    int count = 0;
    FOR_EACH_DISC_ROW (row, disc) {
        count += run_length(disc_run(window, disc, row));
    }
    return count;
}

// The most cells that hold fewer than `slots` pieces, but not all. Any `guess` gives the same
// answer; the answer for the cell next door gives it sooner.
INLINE int cells_that_fit(const Window *window, const Tables *tables, int slots, int guess) {
    const Disc *disc = &tables->discs[tables->cells[guess].disc];
    int count = disc_count(window, disc);
    if (3 * count > 4 * slots || 4 * count < 3 * slots) { // counts grow with the area
        guess = min_i((disc->cells + 1) * (slots + 1) / (count + 1), DISC_CELLS - 1);
        disc = &tables->discs[tables->cells[guess].disc];
        count = disc_count(window, disc);
    }
    int cells = disc->cells;
    if (count >= slots) {
        do {
            count -= run_length(cell_run(window, tables, --cells));
        } while (count >= slots);
        return cells;
    }
    while (cells < DISC_CELLS - 1 &&
           (count += run_length(cell_run(window, tables, cells))) < slots) {
        cells++;
    }
    return cells;
}

// Writes whole vectors, so up to 2 * LANES entries past the end.
INLINE uint32_t *append_run(uint32_t *list, Run run) {
    const int step = sizeof(RoadPiece);
    WideInt offsets = LANE_NUMBERS * step + run.first * step;
    uint32_t *end = list + run_length(run);
    do {
        wide_store(list, (Wide)offsets);
        wide_store(list + LANES, (Wide)(offsets + LANES * step));
        offsets += 2 * LANES * step;
        list += 2 * LANES;
    } while (list < end);
    return end;
}

static void choose_roads(const Tables *tables, const DriveMap *map, int slots, RoadChoice *choice) {
    Window window;
    open_window(&window, map, choice->column, choice->row);
    int last = choice->last_cell = cells_that_fit(&window, tables, slots, choice->last_cell);
    const Disc *disc = &tables->discs[tables->cells[last].disc];
    uint32_t *next = choice->pieces;
    FOR_EACH_DISC_ROW (row, disc) {
        next = append_run(next, disc_run(&window, disc, row));
    }
    for (int cell = disc->cells; cell <= last; cell++) {
        Run run = cell_run(&window, tables, cell);
        run.end = min_i(run.end, run.first + slots - (int)(next - choice->pieces));
        next = append_run(next, run);
    }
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
        choose_roads(context->tables, map, context->config->max_roads, choice);
    }
}
