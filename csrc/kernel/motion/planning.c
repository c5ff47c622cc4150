// Finding the way to a goal.

#define SEARCH_NODES 192

// In metres.
#define MISS_COST 4.0f        // of detour that a metre nearer to the goal is worth
#define WRONG_LANE_COST 60.0f // for a miss that lane changes could have mended
#define NEAR_ENOUGH 1.5f
#define CHANGE_COST 15.0f
#define TIGHT_LANE_COST 1000.0f
#define CHANGE_RUN 12.0f  // that a lane change takes at least
#define LEAST_WINDOW 7.0f // of open line that is worth planning on

typedef struct SearchNode {
    float start;    // metres to the lane's start
    float from;     // where on the lane a car can first be
    float penalty;  // for what it takes to get there
    float estimate; // those, plus the straight line to the goal
    int32_t lane, parent, depth;
    int32_t side;      // of the lane change that leads here, or 0
    float change_from; // on the route
} SearchNode;

typedef struct Planner {
    const DriveMap *map;
    const Actor *actor;
    int count;
    SearchNode nodes[SEARCH_NODES];
} Planner;

// How near a lane comes to the goal beyond `from`, and where.
static float lane_miss(const DriveMap *map, const Lane *lane, const Actor *actor, float from,
                       float *where) {
    float best = FAR;
    for (int i = 0; i + 1 < lane->point_count; i++) {
        const LanePoint *point = &map->lane_points[lane->first_point + i];
        float s = max_f(segment_nearest_s(point, actor->goal), from);
        Vec off = sub(segment_pose(point, s).at, actor->goal);
        float miss = dot(off, off) + square(point->z + actor->ground.lift - actor->goal_z);
        if (point[1].s >= from && miss < best) {
            best = miss;
            *where = s;
        }
    }
    return sqrtf(best);
}

// The first way to a lane is kept. With lane changes, so is a cheaper one, or one that joins
// sooner.
static void add_node(Planner *planner, SearchNode node) {
    const DriveMap *map = planner->map;
    const Actor *actor = planner->actor;
    bool changes = actor->route->travel == CHANGING_LANES;
    for (int i = 1; i < planner->count; i++) {
        const SearchNode *known = &planner->nodes[i];
        if (known->lane == node.lane &&
            (!changes || (known->from < node.from + 1 &&
                          known->start + known->penalty < node.start + node.penalty + 1))) {
            return;
        }
    }
    // Spawned cars keep to the lanes that are open. Others may have to take what there is, and a
    // logged driver may really have done so.
    const Lane *lane = &map->lanes[node.lane];
    if (actor->object < 0 && map_access(map, actor->route->travel)[node.lane].reach <= 0) {
        return;
    }
    node.penalty += !on_log(actor) && lane->too_tight ? TIGHT_LANE_COST : 0;
    float s = min_f(node.from, lane->length);
    const LanePoint *point =
        s > 0 ? lane_segment(map, lane, s) : &map->lane_points[lane->first_point];
    node.estimate =
        node.start + node.penalty + s + distance(segment_pose(point, s).at, actor->goal);
    if (planner->count < SEARCH_NODES) {
        planner->nodes[planner->count++] = node;
    }
}

static void expand(Planner *planner, int index) {
    const DriveMap *map = planner->map;
    SearchNode node = planner->nodes[index];
    const Lane *lane = &map->lanes[node.lane];
    for (int k = 0; k < lane->exit_count && node.depth < ROUTE_CAPACITY; k++) {
        add_node(planner, (SearchNode){.start = node.start + lane->length,
                                       .from = index ? max_f(node.from - lane->length, 0) : 0,
                                       .penalty = node.penalty,
                                       .lane = map->exits[lane->first_exit + k],
                                       .parent = index,
                                       .depth = node.depth + 1});
    }
    FOR_EACH_OF (Neighbor, neighbor, map, lane) {
        float from = max_f(neighbor->from, node.from), there = abreast_of(neighbor, from);
        if (planner->actor->route->travel == CHANGING_LANES && neighbor->flags & MAY_CHANGE &&
            neighbor->to - from > LEAST_WINDOW) {
            add_node(planner, (SearchNode){.start = node.start + from - there,
                                           .from = there + CHANGE_RUN,
                                           .penalty = node.penalty + CHANGE_COST,
                                           .lane = neighbor->other,
                                           .parent = index,
                                           .depth = node.depth,
                                           .side = neighbor->side,
                                           .change_from = node.start + from});
        }
    }
}

// A route holds the way up to its first lane change. The rest is planned after that.
static void adopt_plan(const Planner *planner, int last, Route *route) {
    const SearchNode *nodes = planner->nodes, *change = NULL;
    for (int i = last; i > 0; i = nodes[i].parent) {
        change = nodes[i].side ? &nodes[i] : change;
    }
    last = change ? change->parent : last;
    route->count = nodes[last].depth;
    route->length = nodes[last].start + planner->map->lanes[nodes[last].lane].length;
    route->goal_known = true;
    route->change_side = 0;
    for (int i = last; i >= 0; i = nodes[i].parent) {
        route->lanes[nodes[i].depth - 1] = nodes[i].lane;
    }
    if (change) {
        route_extend(planner->map, route, route->s + ROUTE_AHEAD);
        want_change(planner->map, route, change->change_from, change->side);
    }
}

// A* from the route's lane at `kept`. Logged goals often lie off the graph, or a lane change away,
// so it looks for the best balance of a short way and a near miss. Returns what that costs.
static float plan_route(const DriveMap *map, Actor *actor, float kept) {
    Route *route = actor->route;
    Planner planner;
    planner.map = map;
    planner.actor = actor;
    planner.count = 1;
    SearchNode *nodes = planner.nodes;
    float start = route_cut(map, route, kept), best_cost = INFINITY;
    nodes[0] = (SearchNode){.start = start,
                            .from = route->s - start,
                            .lane = route->lanes[route->count - 1],
                            .parent = -1,
                            .depth = route->count};
    int best = 0;
    route->goal_s = route->s;
    for (;;) {
        int next = 0;
        for (int i = 1; i < planner.count; i++) {
            next = nodes[i].estimate < nodes[next].estimate ? i : next;
        }
        SearchNode node = nodes[next];
        if (!(node.estimate < best_cost)) {
            break;
        }
        nodes[next].estimate = INFINITY;
        float where = 0, miss = lane_miss(map, &map->lanes[node.lane], actor, node.from, &where);
        float cost = node.start + where + MISS_COST * miss + node.penalty;
        cost += route->travel == CHANGING_LANES
                    ? WRONG_LANE_COST * clamp_f(miss - NEAR_ENOUGH, 0, 1)
                    : 0;
        if (cost < best_cost) {
            best_cost = cost;
            best = next;
            route->goal_s = node.start + where;
        }
        expand(&planner, next);
    }
    adopt_plan(&planner, best, route);
    return best_cost - route->s;
}
