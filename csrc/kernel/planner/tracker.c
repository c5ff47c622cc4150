// The controller that follows a plan. It does what the plan does, and corrects the difference to it
// like a damped spring. The correction is bounded, so a plan that begins beside the car is joined
// gently. It has no memory. Units are metres and seconds.

#define PLAN_SPACING 0.1f        // seconds between a plan's poses
#define FITTED_POSES 4           // A parabola is fitted to this many of a plan's first poses.
#define SHORTEST_RESPONSE 2.0f   // At a crawl, a correction still takes a few times this distance.
#define TIGHTEST_CORRECTION 0.2f // The most curvature that it adds, in 1/m.
#define STEEPEST_APPROACH 0.45f  // The sine of the largest angle at which it returns to a path.
#define CRAWL 0.6f // Below this speed, a plan's direction is read from its first metre instead.
#define HARDEST_CATCHING_UP 2.1f // The most acceleration that a correction adds.

// How firmly a difference is corrected.
typedef struct Spring {
    float rate;      // The car would swing about its path at this many radians a second.
    float cornering; // A correction adds at most this lateral acceleration.
} Spring;

#define TRACKING_SPRING ((Spring){2.5f, 2.5f})

// The curvature that takes a car back to a path. The car is `offset` to the left of the path, and
// `slope` is the sine of the angle between their directions.
INLINE float correction(Spring spring, float speed, float offset, float slope) {
    float per_metre = 1 / max_f(speed / spring.rate, SHORTEST_RESPONSE);
    float most = min_f(spring.cornering / max_f(square(speed), 1), TIGHTEST_CORRECTION);
    // It approaches no more steeply than it can straighten out again.
    float approach = min_f(min_f(0.5f * per_metre * fabsf(offset), sqrtf(most * fabsf(offset))),
                           STEEPEST_APPROACH);
    return clamp_f(2 * per_metre * (-copysignf(approach, offset) - slope), -most, most);
}

// The direction in which an actor's centre moves when it drives forwards.
INLINE Vec course_of(const Actor *actor) {
    float slip = clamp_f(actor->slip, -0.9f, 0.9f);
    return rotate(actor->body.pose.facing, (Vec){sqrtf(1 - slip * slip), slip});
}

INLINE float slope_between(Vec path, Vec course) {
    return dot(path, course) > 0 ? cross(path, course) : copysignf(1, cross(path, course));
}

// The slip with which an actor's centre moves along a curve for the next `travel` metres.
INLINE float slip_on_curve(const Actor *actor, float curvature, float travel) {
    return (actor->slip + curvature * travel) / (1 + travel / axle_distance(actor));
}

// How long an action is held.
INLINE float step_seconds(const Context *context) {
    return (float)(context->config->dt * context->config->action_repeat);
}

// A spring that is too quick for the step would overshoot.
INLINE Spring spring_for_step(Spring spring, float dt) {
    return (Spring){min_f(spring.rate, 0.45f / dt), spring.cornering};
}

INLINE Vec plan_point(const DriveMap *map, const DriveTrajectory *plan, int index) {
    const double *pose = plan->poses[min_i(index, plan->count - 1)], *origin = map->header.origin;
    return (Vec){clamp_f((float)(pose[0] - origin[0]), -FAR / 2, FAR / 2),
                 clamp_f((float)(pose[1] - origin[1]), -FAR / 2, FAR / 2)};
}

// The parabola that best fits a plan's first poses, evaluated at the present time.
typedef struct PlanStart {
    Vec at, velocity, acceleration; // `at` is relative to the car
} PlanStart;

static PlanStart fit_start(const DriveMap *map, const DriveTrajectory *plan, Vec car) {
    // The least-squares weights, for poses at 1, 2, 3 and 4 times PLAN_SPACING.
    static const float weights[FITTED_POSES][3] = {{2.25f, -1.55f, 0.5f},
                                                   {-0.75f, 1.15f, -0.5f},
                                                   {-1.25f, 1.35f, -0.5f},
                                                   {0.75f, -0.95f, 0.5f}};
    PlanStart start = {0};
    for (int i = 0; i < FITTED_POSES; i++) {
        Vec point = sub(plan_point(map, plan, i), car);
        start.at = add(start.at, scale(point, weights[i][0]));
        start.velocity = add(start.velocity, scale(point, weights[i][1] / PLAN_SPACING));
        start.acceleration =
            add(start.acceleration, scale(point, weights[i][2] / square(PLAN_SPACING)));
    }
    return start;
}

// The direction of the plan's first metre, or `otherwise` if it goes nowhere.
static Vec slow_direction(const DriveMap *map, const DriveTrajectory *plan, Vec otherwise) {
    Vec first = plan_point(map, plan, 0), way = {0, 0};
    for (int i = 1; i < plan->count && norm(way) < 1; i++) {
        way = sub(plan_point(map, plan, i), first);
    }
    return norm(way) > JITTER ? unit(way, otherwise) : otherwise;
}

// The acceleration and the slip that follow a plan.
static Vec track_plan(const DriveMap *map, const Actor *agent, const DriveTrajectory *plan,
                      float dt) {
    Pose pose = agent->body.pose;
    Spring spring = spring_for_step(TRACKING_SPRING, dt);
    PlanStart start = fit_start(map, plan, pose.at);
    Vec midway =
        add(start.velocity, scale(start.acceleration, 0.5f * (1 + FITTED_POSES) * PLAN_SPACING));
    bool is_slow = norm(midway) < CRAWL;
    Vec direction = is_slow ? slow_direction(map, plan, pose.facing) : unit(midway, pose.facing);
    float curvature =
        is_slow ? 0
                : clamp_f(cross(direction, start.acceleration) / dot(midway, midway), -0.5f, 0.5f);
    float acceleration = dot(start.acceleration, direction);
    if (!is_slow && norm(start.velocity) > 0.5f * CRAWL && dot(start.velocity, direction) > 0) {
        direction = unit(start.velocity, direction);
    }

    // From here on, speeds count in the plan's direction, which may be the car's reverse.
    float gear = dot(direction, pose.facing) < -FORWARD_COS ? -1 : 1,
          speed = gear * agent->body.speed;
    float lag = dot(start.at, direction);
    float catching_up = copysignf(
        min_f(0.5f * spring.rate * fabsf(lag), sqrtf(HARDEST_CATCHING_UP * fabsf(lag))), lag);
    float shortfall = dot(start.velocity, direction) + catching_up - speed;
    acceleration += clamp_f(2 * spring.rate * shortfall, -MAX_ACCELERATION, HARDEST_CATCHING_UP);
    // The car stops, and does not roll back.
    acceleration = max_f(acceleration, min_f(-speed / dt, MAX_ACCELERATION));

    Vec course = gear > 0 ? course_of(agent) : scale(pose.facing, -1);
    curvature += correction(spring, fabsf(speed), -cross(direction, start.at),
                            slope_between(direction, course));
    float travel = max_f(speed + 0.5f * acceleration * dt, 0) * dt;
    // In reverse, holding the centre on a curve would swing the car round, so its heading is
    // steered.
    float slip =
        gear > 0 ? slip_on_curve(agent, curvature, travel) : -curvature * axle_distance(agent);
    return (Vec){gear * acceleration, slip};
}

static void track_plans(Context *context, World *world) {
    for (int slot = 0; slot < world->rows; slot++) {
        const Actor *agent = &world->actors[slot];
        const DriveTrajectory *plan = &context->plans[agent->row];
        if (agent->status == ACTOR_DRIVING && plan->count > 0) {
            Vec command = track_plan(world->map, agent, plan, step_seconds(context));
            store_action(context->config, context->actions, agent->row,
                         action_for(context, agent, command));
        }
    }
}
