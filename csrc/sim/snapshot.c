// The core's part of a snapshot: a column for each field of world/fields.c.
// What follows from those, such as observations and caches, is worked out again.
#include <stdlib.h>

#include "sim.h"

// Moves one record's value to or from a column. False if the value is refused.
typedef bool Transfer(const DriveField *field, unsigned char *value, unsigned char *in_column);

// Where the records are: the running ones, or those that are to take over.
typedef struct Records {
    const Group *groups;
    Row *rows;
    Trip *trips; // or NULL
} Records;

typedef struct Cursor {
    const DriveField *field;
    Transfer *transfer; // NULL only counts
    unsigned char *column;
    size_t used;
    bool refused;
} Cursor;

static void visit(Cursor *cursor, void *record) {
    const DriveField *field = cursor->field;
    if (cursor->transfer) {
        unsigned char *in_column = cursor->column ? cursor->column + cursor->used : NULL;
        cursor->refused |=
            !cursor->transfer(field, (unsigned char *)record + field->offset, in_column);
    }
    cursor->used += field->size;
}

static void visit_world(Cursor *cursor, World *world) {
    DriveTable table = cursor->field->table;
    if (table == DRIVE_WORLDS) {
        visit(cursor, world);
    }
    for (int slot = 0; slot < world->actor_count && table >= DRIVE_ACTORS; slot++) {
        DriveTable mind = world->actors[slot].role == ROLE_WALKER ? DRIVE_WALKERS : DRIVE_CARS;
        if (table == DRIVE_ACTORS) {
            visit(cursor, &world->actors[slot]);
        } else if (table == mind) {
            visit(cursor, &world->minds[slot]);
        }
    }
}

static Cursor visit_all(const DriveSim *sim, Records records, Cursor cursor) {
    DriveTable table = cursor.field->table;
    size_t rows = kept_rows(&sim->config);
    for (size_t row = 0; table == DRIVE_ROWS && row < rows; row++) {
        visit(&cursor, &records.rows[row]);
    }
    for (size_t row = 0; table == DRIVE_TRIPS && records.trips && row < rows; row++) {
        visit(&cursor, &records.trips[row]);
    }
    FOR_EACH_WORLD (world, sim, records.groups) {
        FOR_EACH_COPY (frame, world) {
            visit_world(&cursor, frame);
        }
    }
    return cursor;
}

static bool save_value(const DriveField *field, unsigned char *value, unsigned char *in_column) {
    memcpy(in_column, value, field->size);
    return true;
}

// Written so that NaN is out of bounds.
#define LOAD_AS(type)                                                                              \
    for (size_t at = 0; at < field->size; at += sizeof(type)) {                                    \
        type number = (type)field->fallback;                                                       \
        if (in_column) {                                                                           \
            memcpy(&number, in_column + at, sizeof number);                                        \
        }                                                                                          \
        if (!((double)number >= field->low && (double)number <= high)) {                           \
            return false;                                                                          \
        }                                                                                          \
        memcpy(value + at, &number, sizeof number);                                                \
    }                                                                                              \
    return true

static bool load_value(const DriveField *field, unsigned char *value, unsigned char *in_column) {
    double high = field->type == DRIVE_BOOL ? 1 : field->high;
    switch (field->type) {
    case DRIVE_BOOL:
        LOAD_AS(uint8_t);
    case DRIVE_INT32:
        LOAD_AS(int32_t);
    case DRIVE_UINT64:
        LOAD_AS(uint64_t);
    case DRIVE_FLOAT32:
        LOAD_AS(float);
    case DRIVE_FLOAT64:
        LOAD_AS(double);
    }
    return false;
}

static Records running(const DriveSim *sim) {
    return (Records){sim->groups, sim->shared.rows, sim->shared.trips};
}

size_t drive_sim_column_size(const DriveSim *sim, const DriveField *field) {
    return visit_all(sim, running(sim), (Cursor){.field = field}).used;
}

void drive_sim_save(const DriveSim *sim, const DriveField *field, void *column) {
    visit_all(sim, running(sim), (Cursor){field, save_value, column, 0, false});
}

static bool load_column(const DriveSim *sim, Records staged, const DriveField *field,
                        DriveColumn column) {
    if (column.bytes && column.size != visit_all(sim, staged, (Cursor){.field = field}).used) {
        return false;
    }
    Cursor cursor = {field, load_value, (unsigned char *)column.bytes, 0, false};
    return !visit_all(sim, staged, cursor).refused;
}

static bool has_same_cast(const World *frame, const World *world) {
    bool same = frame->state.start_frame == world->state.start_frame;
    for (int slot = 0; slot < world->actor_count; slot++) {
        same &= frame->actors[slot].object == world->actors[slot].object &&
                frame->actors[slot].role == world->actors[slot].role;
    }
    return same;
}

static DriveStatus load_staged(DriveSim *sim, Records staged, const DriveColumn *columns,
                               DrivePool pool, const DriveField **bad_field) {
    DriveFields fields = drive_state_fields();
    for (int i = 0; i < fields.count; i++) {
        if (!load_column(sim, staged, &fields.at[i], columns[i])) {
            *bad_field = &fields.at[i];
            return DRIVE_BAD_STATE;
        }
    }
    FOR_EACH_WORLD (world, sim, sim->staged) {
        FOR_EACH_COPY (frame, world) {
            link_actors(frame);
            if (!has_same_cast(frame, world) || !adopt_actors(&sim->config, frame) ||
                !pool_fits(pool, frame)) {
                return DRIVE_BAD_STATE;
            }
        }
    }
    DriveStatus status = sim_make_room_for_pool(sim, pool);
    return status ? status : sim_ready(sim);
}

DriveStatus drive_sim_load(DriveSim *sim, const DriveColumn *columns, DrivePool pool,
                           const DriveField **bad_field) {
    Row *rows = new_rows(&sim->config);
    Trip *trips = sim->shared.trips ? calloc(kept_rows(&sim->config), sizeof *trips) : NULL;
    *bad_field = NULL;
    DriveStatus status =
        rows && (trips || !sim->shared.trips)
            ? load_staged(sim, (Records){sim->staged, rows, trips}, columns, pool, bad_field)
            : DRIVE_NO_MEMORY;
    free(status ? rows : sim->shared.rows);
    free(status ? trips : sim->shared.trips);
    if (status) {
        return status;
    }
    sim->shared.rows = rows;
    sim->shared.trips = trips;
    sim->shared.pool = pool;
    for (int group = 0; group < sim->config.resample_groups; group++) {
        sim_switch(sim, group);
    }
    sim_clear_buffers(sim);
    // The caller puts back the final observations, so any row may have one.
    memset(sim->shared.has_final, true, (size_t)sim->config.num_agents);
    sim_run(sim, sim->kernel->resume, 0, sim->config.resample_groups);
    return DRIVE_OK;
}

void drive_sim_actor_counts(const DriveSim *sim, int32_t *counts) {
    FOR_EACH_WORLD (world, sim, sim->groups) {
        counts[world->index] = world->actor_count;
    }
}
