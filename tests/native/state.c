// Saving and loading a simulation, and hashing what was saved.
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
    return drive_sim_load(run->sim, columns, &bad_field);
}

// The digest covers the state that release 0.1.0 had, in its order, so that a new field leaves it
// as it is. A name that ends in a dot stands for all that begin so; one with "/2" has two bytes.
static const char ROW_ORDER[] = "row.stats.";
static const char WORLD_ORDER[] = "world.rng world.clock world.light_offset world.pending.";
static const char ACTOR_ORDER[] =
    "actor.pose actor.speed actor.length actor.width actor.z actor.previous_pose "
    "actor.acceleration actor.lateral_acceleration actor.slip actor.since_halt actor.height "
    "actor.log_s actor.goal actor.goal_z actor.goal_distance actor.ground.at actor.ground.slope "
    "actor.ground.z actor.ground.lift actor.stats. actor.status actor.object actor.type "
    "actor.collided actor.offroad actor.violations actor.counted actor.logged_steps "
    "actor.log_frame actor.ground.point actor.drawn. actor.route.rng actor.route.s "
    "actor.route.offset actor.route.facing actor.route.length actor.route.goal_s "
    "actor.way.granted actor.way.zone_from actor.way.zone_to actor.pace actor.way.arrived_at "
    "actor.way.decided_at actor.route.count actor.route.goal_known actor.way.ready/2 "
    "actor.way.overdue/2 actor.way.held_at_line actor.route.lanes";

// The columns that make up a record, and how many bytes of each.
typedef struct Order {
    int count, field[MAX_FIELDS];
    size_t size[MAX_FIELDS];
} Order;

static Order order_of(const char *names) {
    DriveFields fields = drive_state_fields();
    Order order = {0};
    for (; *names; names += strcspn(names, " "), names += *names == ' ') {
        size_t length = strcspn(names, " /");
        for (int i = 0; i < fields.count; i++) {
            const char *name = fields.at[i].name;
            if (!strncmp(name, names, length) && (names[length - 1] == '.' || !name[length])) {
                order.field[order.count] = i;
                order.size[order.count++] = names[length] == '/' ? 2 : fields.at[i].size;
            }
        }
    }
    return order;
}

static void append(Bytes *out, const DriveColumn *columns, const Order *order, int record) {
    for (int i = 0; i < order->count; i++) {
        size_t stride = drive_state_fields().at[order->field[i]].size;
        const unsigned char *column = columns[order->field[i]].bytes;
        memcpy(out->data + out->size, column + (size_t)record * stride, order->size[i]);
        out->size += order->size[i];
    }
}

void run_hash_state(Run *run, Bytes state) {
    DriveColumn columns[MAX_FIELDS];
    split(run, state, columns);
    Order rows = order_of(ROW_ORDER), worlds = order_of(WORLD_ORDER),
          actors = order_of(ACTOR_ORDER);
    Bytes out = {malloc(state.size), 0};
    for (int row = 0; row < run->config.num_agents; row++) {
        append(&out, columns, &rows, row);
    }
    int32_t actor_counts[MAX_ROWS] = {0};
    drive_sim_actor_counts(run->sim, actor_counts);
    for (int world = 0, actor = 0; world < MAX_ROWS && actor_counts[world]; world++) {
        append(&out, columns, &worlds, world);
        for (int slot = 0; slot < actor_counts[world]; slot++) {
            append(&out, columns, &actors, actor++);
        }
    }
    run_hash(run, out.data, out.size);
    free(out.data);
}
