// How a driver on a logged path keeps to the log's timing, and catches up when it is late.

#define TRAFFIC_PREVIEW 8 // Traffic aims at where its log will be in this many frames.
#define AGENT_PREVIEW 15  // An agent looks this many frames ahead, which smooths the log's noise.
#define HEEDED_LEAD 0.4f  // An agent brakes for at most this many metres of being early.
#define ON_TIME 2.0f // A car that lags by less than this many metres may go as fast as its log.

// Whether the log of a world that goes on after it has nothing to show for the next step.
INLINE bool is_log_over(const Context *context, const World *world) {
    return world->outlasts_log &&
           log_time(context, world, world->state.clock + 1).frame >= world->map->header.frames;
}

// Where a log is at some frame, as seen from a car on its path.
typedef struct Progress {
    float ahead; // Metres along the path. It is negative if the car has passed that place.
    float speed; // in m/s
} Progress;

// Beyond its end, a log is taken to go on at its last speed.
static Progress logged_progress(const DriveMap *map, const Actor *actor, int frame) {
    Leg leg = leg_at(map, actor->object, actor->driver->log_frame, &actor->body);
    float start = -actor->driver->log_s;
    while (leg.next_frame < frame && !is_last(&leg)) {
        start += leg.length;
        leg = leg_at(map, actor->object, leg.next_frame, leg.to);
    }
    const Body *logged = frame < map->header.frames ? map_record(map, actor->object, frame) : NULL;
    if (!logged && frame < leg.next_frame) { // The log has a hole here.
        float share = (float)(frame - leg.frame) / (float)max_i(leg.next_frame - leg.frame, 1);
        return (Progress){start + share * leg.length, fabsf(leg.to->speed)};
    }
    const Body *known = logged ? logged : leg.to;
    float speed = fabsf(known->speed) < HALT_SPEED ? 0 : fabsf(known->speed);
    float beyond = logged ? 0 : 0.1f * (float)(frame - leg.next_frame) * speed;
    return (Progress){
        start + dot(sub(known->pose.at, leg.from->pose.at), leg_direction(&leg)) + beyond, speed};
}

// The acceleration in m/s^2 with which a car keeps to its log's timing. `allowed` is the speed that
// bends and limits allow, which holds only as far as the log itself is no faster.
static float keep_to_log(const Context *context, const World *world, const Actor *actor,
                         float speed, float allowed) {
    bool is_agent = has_row(actor);
    LogTime now = time_at(world, context->config->dt, is_agent ? actor->steps : world->state.clock);
    int preview = is_agent ? AGENT_PREVIEW : TRAFFIC_PREVIEW;
    float seconds = 0.1f * ((float)preview - now.share);
    Progress target = logged_progress(world->map, actor, now.frame + preview);
    float lead = 0.5f * (speed + target.speed) * seconds - target.ahead, lag = max_f(-lead, 0);

    // An agent that is early falls back gently, unless its log is about to stop.
    float spared = is_agent && target.speed > QUEUE_SPEED ? max_f(lead - HEEDED_LEAD, 0) : 0;
    float acceleration = 2 * (target.ahead + spared - speed * seconds) / square(seconds);

    // It closes in on its log no faster than it can gently brake to the log's speed.
    float fastest = min_f(target.speed + sqrtf(2 * GENTLE_BRAKING * lag),
                          max_f(allowed, lag < ON_TIME ? target.speed : 0));
    float hardest = lag < ON_TIME ? (target.speed - speed) / seconds : -IDM_BRAKING;
    return min_f(acceleration, max_f(2 * (fastest - speed) / seconds, hardest));
}
