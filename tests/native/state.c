// Saving and loading a simulation.
#include "driver.h"

#define MAX_FIELDS 512

Bytes run_save(const Run *run) {
    DriveFields fields = drive_state_fields();
    Bytes state = {0};
    for (int i = 0; i < fields.count; i++) {
        state.size += drive_sim_column_size(run->sim, &fields.at[i]);
    }
    unsigned char *next = state.data = malloc(state.size);
    for (int i = 0; i < fields.count; i++) {
        drive_sim_save(run->sim, &fields.at[i], next);
        next += drive_sim_column_size(run->sim, &fields.at[i]);
    }
    return state;
}

// Of a state that is cut short, one column is too short, and the later ones are missing.
static void split(const Run *run, Bytes state, DriveColumn columns[MAX_FIELDS]) {
    DriveFields fields = drive_state_fields();
    REQUIRE(fields.count <= MAX_FIELDS);
    for (int i = 0; i < fields.count; i++) {
        size_t size = drive_sim_column_size(run->sim, &fields.at[i]);
        size = size < state.size ? size : state.size;
        columns[i] = (DriveColumn){size ? state.data : NULL, size};
        state = (Bytes){state.data + size, state.size - size};
    }
}

DriveStatus run_load(Run *run, Bytes state) {
    DriveColumn columns[MAX_FIELDS];
    const DriveField *bad_field;
    split(run, state, columns);
    for (int group = 0; group < GROUPS; group++) {
        run_stage(run, group);
    }
    return drive_sim_load(run->sim, columns, run->pool, &bad_field);
}
