// The kernel's constants that take a loop to work out.
#include <pthread.h>

#include "sim.h"

static void fill_bit_positions(Tables *tables) {
    for (unsigned mask = 0; mask < 256; mask++) {
        int count = 0;
        FOR_EACH_BIT (element, mask) {
            tables->bit_positions[mask][count++] = (int32_t)element;
        }
    }
}

static void fill_discs(Tables *tables) {
    Disc disc = {.first_row = DISC_RADIUS + 1};
    Cell cell = {.low_row = DISC_RADIUS, .high_row = DISC_RADIUS};
    for (int size = 0; size <= MAX_DISC; size++) {
        tables->discs[size] = disc;
        for (int y = -DISC_RADIUS; y <= DISC_RADIUS; y++) {
            int half = (int)sqrtf((float)max_i(size - y * y, 0));
            if (half * half + y * y != size) {
                continue;
            }
            cell.row = (uint8_t)(DISC_RADIUS + y);
            cell.low_row = disc.first_row = (uint8_t)min_i(cell.low_row, cell.row);
            cell.high_row = (uint8_t)max_i(cell.high_row, cell.row);
            cell.disc = (uint8_t)size;
            disc.half_width[cell.row] = (uint8_t)half;
            for (int x = -half; x <= half; x += max_i(2 * half, 1)) {
                cell.column = (uint8_t)(DISC_RADIUS + x);
                tables->cells[disc.cells++] = cell;
            }
        }
    }
}

static void fill_rays(Tables *tables) {
    for (int ray = 0; ray < DRIVE_RAY_COUNT; ray++) {
        Vec direction = ray_direction(ray);
        tables->ray_x[ray] = direction.x;
        tables->ray_y[ray] = direction.y;
        for (int i = 0; i < 2 * DRIVE_RAY_COUNT; i++) {
            tables->ray_spans[ray][i] = -(i % DRIVE_RAY_COUNT < ray);
        }
    }
}

static Tables constants;

static void fill_tables(void) {
    Tables *tables = &constants;
    fill_bit_positions(tables);
    fill_discs(tables);
    fill_rays(tables);
}

const Tables *constant_tables(void) {
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    pthread_once(&filled, fill_tables);
    return &constants;
}
