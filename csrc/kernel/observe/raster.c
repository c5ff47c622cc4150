// The raster observation: a picture from above in the agent's frame, layer by layer.

#define WAY_STEP 3.0f    // The route is drawn as straight pieces of so many metres.
#define TILT_AHEAD 15.0f // The road's slope is judged from its height so many metres ahead.
// How fast the heights of the agent's level may part from that slope, in metres per metre: in the
// open, and where one road passes over another.
#define OPEN_SPREAD 0.15f
#define STACKED_SPREAD 0.02f
#define MOST_PIECES 256 // So many are collected before they are drawn.

// The way that an agent is shown: its itinerary, or else the lanes to its goal.
typedef struct ShownWay {
    const Itinerary *itinerary;
    const Route *route;
    float length; // Metres from the agent on, or 0 if it is off every lane.
} ShownWay;

static ShownWay shown_way(const Context *context, const Actor *actor) {
    const Trip *trip = trip_of(context, actor);
    if (trip) {
        return (ShownWay){&trip->itinerary, NULL, trip->itinerary.length - trip->itinerary.s};
    }
    const Route *route = shown_route(context, actor);
    return (ShownWay){NULL, route, route->count ? route->goal_s - route->s : 0};
}

// Whether any road in the picture passes over another. Only the border knows.
static bool shows_bridges(const DriveMap *map, const Sheet *sheet) {
    WideInt marks = wide_int(map->border_tree.levels ? 0 : BORDER_STACKED);
    FOR_EACH_BLOCK (block, &map->border_tree, sheet->centre, sheet->radius) {
        marks |= (WideInt)wide_load(block->id);
    }
    return wide_bits(wide_int_less(wide_int(0), marks & BORDER_STACKED));
}

static Storey storey_of(const DriveMap *map, const Sheet *sheet, const Actor *actor, ShownWay way) {
    Storey storey = {actor_ground_z(actor), {0, 0}, STACKED_SPREAD};
    if (map->header.flat) {
        return storey;
    }
    Vec ahead = sheet->ego.at;
    float z = storey.ground;
    if (way.itinerary) {
        Waypoint point = point_ahead(map, way.itinerary, TILT_AHEAD);
        ahead = point.at;
        z = waypoint_ground(map, point, z);
    } else if (way.route->count) {
        Spot spot = route_spot(map, way.route, min_f(way.route->s + TILT_AHEAD, way.route->length));
        ahead = spot.pose.at;
        z = spot.z;
    }
    Vec off = sub(ahead, sheet->ego.at);
    storey.gradient =
        scale(off, (z - storey.ground) / max_f(dot(off, off), square(0.5f * TILT_AHEAD)));
    storey.spread = shows_bridges(map, sheet) ? STACKED_SPREAD : OPEN_SPREAD;
    return storey;
}

// `pieces` has room for a whole vector after its `count`.
static void draw_pieces(Context *context, const DriveMap *map, Sheet *sheet, const Sides *sides,
                        void **pieces, int count) {
    for (int i = 0; i < BROAD_WIDTH && count; i++) {
        pieces[count + i] = pieces[0];
    }
    float size = (float)sheet->size, paved = PAVED_BESIDE_LANE * sheet->per_metre;
    BroadVecs facing = broad_vecs(sheet->ego.facing);
    for (int first = 0; first < count; first += BROAD_WIDTH) {
        Broad pose[4], rest[4];
        broad_load_fields(pieces + first, offsetof(RoadPiece, pose), pose);
        broad_load_fields(pieces + first, offsetof(RoadPiece, length), rest);
        Broad length = rest[0], is_lane = rest[1], is_edge = rest[2], z = rest[3];
        BroadVecs off = broad_vecs_sub((BroadVecs){pose[0], pose[1]}, broad_vecs(sheet->ego.at));
        BroadVecs seen = broad_vecs_seen_from(facing, off);
        BroadVecs heading = broad_vecs_seen_from(facing, (BroadVecs){pose[2], pose[3]});
        BroadVecs at = {sheet->anchor.x - seen.y * sheet->per_metre,
                        sheet->anchor.y - seen.x * sheet->per_metre};
        BroadVecs along =
            broad_vecs_scale((BroadVecs){heading.y, heading.x}, length * -sheet->per_metre);
        // How many pixels its box lies outside the picture.
        Broad outside = 0.5f * (broad_max(broad_abs(2 * at.x - size) - broad_abs(along.x),
                                          broad_abs(2 * at.y - size) - broad_abs(along.y)) -
                                size);
        BroadMask on_storey = ARE_ON_STOREY(broad, broad_vecs, &sheet->storey, off, z) &
                              broad_int_less(BROAD_INDICES + first, broad_int(count));
        BroadMask lanes = broad_less(broad(0), is_lane);

        BroadVecs start = broad_vecs_sub(at, broad_vecs_scale(along, broad(0.5f)));
        BroadInt lane_pen = broad_truncate(broad_clamp(heading.x, -1, 1) * SHADES_PER_COSINE +
                                           (SHADE_LANE_ACROSS + 0.5f)) +
                            pen_of(sheet, RASTER_lanes, 0);
        Broad line_pen = broad_select(broad_less(broad(0), is_edge),
                                      (Broad)broad_int(pen_of(sheet, RASTER_lines, SHADE_EDGE)),
                                      (Broad)broad_int(pen_of(sheet, RASTER_lines, SHADE_PAINT)));
        BroadInt pen = (BroadInt)broad_select(lanes, (Broad)lane_pen, line_pen);
        add_lines(context, sheet, on_storey & broad_less(outside, broad(0)), start, along, pen);
        prefetch_some(context);

        // A lane whose middle seems to be off the road has no edges of its own.
        BroadInt nearest = broad_truncate(broad_clamp(at.y, 0, size - 1)) * sides->stride +
                           broad_truncate(broad_clamp(at.x, 0, size - 1));
        Broad margin = broad(sides->any_known ? 0 : paved);
        FOR_EACH_BIT (i, broad_bits(on_storey & lanes & broad_less(outside, margin))) {
            if (sides->keys[nearest[i]] & 1) {
                pave_beside_lane(map, sheet, sides, pieces[first + (int)i]);
            }
        }
    }
}

// The cells of the road grid between two places along one of its axes.
INLINE Span cells_between(float low, float high, int cells) {
    return (Span){(int)clamp_f(low / ROAD_CELL, 0, (float)cells),
                  (int)clamp_f(high / ROAD_CELL + 1, 0, (float)cells)};
}

// Edges, painted lines and the lanes' centre lines, and the surface around lanes without edges.
static void draw_roads(Context *context, const DriveMap *map, Sheet *sheet, const Sides *sides) {
    const MapHeader *header = &map->header;
    Vec centre = sub(sheet->centre, header->grid_corner), facing = sheet->ego.facing;
    // The middle of a piece that shows lies within a square, of which this is half a side.
    float half = 0.5f * (context->layout.raster.span + ROAD_MAX_LENGTH) +
                 (sides->any_known ? 0 : PAVED_BESIDE_LANE);
    float reach = half * (fabsf(facing.x) + fabsf(facing.y));
    Span rows = cells_between(centre.y - reach, centre.y + reach, header->grid_rows);
    // That square is where two bands cross. Along x, each has a width and shifts with y.
    Vec across = {max_f(fabsf(facing.x), 1e-3f), max_f(fabsf(facing.y), 1e-3f)};
    Vec shifts = scale((Vec){-across.y / across.x, across.x / across.y},
                       facing.x * facing.y < 0 ? -1.0f : 1.0f);
    Vec widths = {(half + ROAD_CELL) / across.x, (half + ROAD_CELL) / across.y};
    const RoadPiece *all = map->pieces;
    void *pieces[MOST_PIECES + BROAD_WIDTH];
    int count = 0;
    for (int row = rows.first; row < rows.end; row++) {
        Vec middles = scale(shifts, ((float)row + 0.5f) * ROAD_CELL - centre.y);
        Vec low = sub(middles, widths), high = add(middles, widths);
        Span columns = cells_between(centre.x + max_f(low.x, low.y),
                                     centre.x + min_f(high.x, high.y), header->grid_columns);
        const int32_t *starts = map->cell_starts + (size_t)row * (size_t)header->grid_columns;
        for (int i = starts[columns.first], end = starts[columns.end]; i < end; i++) {
            pieces[count++] = (void *)&all[i];
            if (count == MOST_PIECES) {
                draw_pieces(context, map, sheet, sides, pieces, count);
                count = 0;
            }
        }
    }
    draw_pieces(context, map, sheet, sides, pieces, count);
}

static void draw_route(Context *context, const DriveMap *map, Sheet *sheet, const Actor *actor,
                       ShownWay way) {
    float length = min_f(way.length, 2 * sheet->radius);
    int32_t guess = 0, pen = pen_of(sheet, RASTER_route, SHADE_ROUTE);
    Vec last = {0, 0};
    for (int i = 0; length > 0 && (float)(i - 1) * WAY_STEP < length; i++) {
        float ahead = min_f((float)i * WAY_STEP, length);
        Vec next = in_picture(sheet, way.itinerary
                                         ? point_ahead(map, way.itinerary, ahead).at
                                         : way_point(map, way.route, way.route->s + ahead, &guess));
        if (i) {
            add_line(context, sheet, last, next, pen);
        }
        last = next;
    }
    if (!way.itinerary) {
        fill_box(sheet, (Pose){actor->goal, sheet->ego.facing}, (Vec){GOAL_MARK / 2, GOAL_MARK / 2},
                 RASTER_route, 1, &(uint8_t){SHADE_GOAL});
    }
}

// Those that are meant for someone who heads as the agent does.
static void draw_stop_lines(Context *context, const World *world, Sheet *sheet) {
    static const uint8_t SHADES[] = {
        [DRIVE_RED] = SHADE_RED,     [DRIVE_YELLOW] = SHADE_YELLOW,
        [DRIVE_GREEN] = SHADE_GREEN, [DRIVE_FLASHING_RED] = SHADE_STOP_SIGN,
        [DRIVE_FLASHING_YELLOW] = 0,
    };
    const DriveMap *map = world->map;
    float radius = sheet->radius + LONGEST_LINE_REACH;
    FOR_EACH_BLOCK (block, &map->control_tree, sheet->centre, radius) {
        WideInt near = wide_less(point_distances(block, sheet->centre), wide(square(radius))) &
                       wide_less(wide(STOP_LINE_COS), block_cosines(block, sheet->ego.facing));
        FOR_EACH_BIT (i, wide_bits(near)) {
            const Control *line = &map->controls[block->id[i]];
            if (!is_on_storey(sheet, line->pose.at, line->z)) {
                continue;
            }
            int shade = line->state_count ? SHADES[control_light(world, context->config->dt, line)]
                                          : SHADE_STOP_SIGN;
            Vec left = rotate(line->pose.facing, (Vec){0, 1});
            add_line(context, sheet, in_picture(sheet, add(line->pose.at, scale(left, line->left))),
                     in_picture(sheet, sub(line->pose.at, scale(left, line->right))),
                     pen_of(sheet, RASTER_stop_lines, shade));
        }
    }
}

// It rounds towards a standstill, so that a mirrored world gets the mirrored shade.
INLINE uint8_t velocity_shade(float metres_a_second) {
    return (uint8_t)(SHADE_STILL + (int)clamp_f(metres_a_second * SHADES_PER_SPEED, -127, 127));
}

INLINE void draw_body(const Sheet *sheet, const Body *body, uint8_t shade) {
    Vec velocity = scale(seen_from(sheet->ego.facing, body->pose.facing), body->speed);
    _Static_assert(RASTER_velocity_y == RASTER_objects + 2, "these layers follow each other");
    fill_box(sheet, body->pose, half_size(body), RASTER_objects, 3,
             (uint8_t[]){shade, velocity_shade(velocity.x), velocity_shade(velocity.y)});
}

// Vehicles come first, so that they cover nothing smaller which shares a pixel with them.
static void draw_objects(Context *context, const World *world, const Sheet *sheet, int self) {
    static const uint8_t SHADES[] = {
        [DRIVE_OTHER] = SHADE_THING,
        [DRIVE_VEHICLE] = SHADE_VEHICLE,
        [DRIVE_PEDESTRIAN] = SHADE_PEDESTRIAN,
        [DRIVE_CYCLIST] = SHADE_CYCLIST,
    };
    draw_body(sheet, &world->actors[self].body, SHADE_EGO);
    Percepts seen = sense_bodies(context, world, self, sheet->centre, sheet->radius);
    int32_t *near = context->scratch.near, small = 0;
    const Body *bodies = seen.bodies;
    for (int i = 0; i < seen.count; i++) {
        int slot = near[i];
        if (!is_on_storey(sheet, bodies[slot].pose.at, ground_of(context, world, slot))) {
            continue;
        }
        if (type_of(context, world, slot) == DRIVE_VEHICLE) {
            draw_body(sheet, &bodies[slot], SHADE_VEHICLE);
        } else {
            near[small++] = slot;
        }
    }
    for (int i = 0; i < small; i++) {
        draw_body(sheet, &bodies[near[i]], SHADES[type_of(context, world, near[i])]);
    }
}

static void draw_picture(Context *context, const World *world, int slot, uint8_t *pixels) {
    const DriveMap *map = world->map;
    const Actor *actor = &world->actors[slot];
    RasterShape shape = context->layout.raster;
    Sheet sheet; // Most of it is a list, which needs no clearing.
    sheet.pixels = pixels;
    sheet.size = shape.size;
    sheet.per_metre = (float)shape.size / shape.span;
    sheet.ego = actor->body.pose;
    sheet.anchor = scale((Vec){0.5f, shape.ahead}, (float)shape.size);
    sheet.centre = add(sheet.ego.at, scale(sheet.ego.facing, (shape.ahead - 0.5f) * shape.span));
    sheet.radius = 0.7072f * shape.span + 1 / sheet.per_metre;
    sheet.line_count = 0;
    ShownWay way = shown_way(context, actor);
    sheet.storey = storey_of(map, &sheet, actor, way);

    Sides sides;
    draw_within_border(context, map, &sheet, &sides);
    _Static_assert(RASTER_surface == 0 && RASTER_velocity_x + 2 == RASTER_LAYER_COUNT,
                   "the layers between those start black");
    size_t layer = (size_t)layer_start(&sheet, 1);
    memset(pixels + layer, 0, (RASTER_velocity_x - 1) * layer);
    memset(pixels + RASTER_velocity_x * layer, SHADE_STILL, 2 * layer);
    draw_roads(context, map, &sheet, &sides);
    draw_yards(map, &sheet);
    draw_route(context, map, &sheet, actor, way);
    draw_stop_lines(context, world, &sheet);
    draw_lines(context, &sheet);
    draw_objects(context, world, &sheet, slot);
}
