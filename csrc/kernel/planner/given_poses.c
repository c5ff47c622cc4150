// Agents that are put on their plans exactly. Their contacts are swept as for any other.

#define FASTEST_PLAN 150.0f // In m/s. A plan that moves faster is a jump.
#define SHOWS_HEADING 0.05f // A move of fewer metres than this shows no direction.

// The plan's position so many seconds ahead, between its poses or on from its last two.
static Vec plan_position(const DriveMap *map, const Actor *agent, const DriveTrajectory *plan,
                         float seconds) {
    float poses = seconds / PLAN_SPACING;
    int after = min_i((int)(poses - 1e-4f), plan->count - 1);
    Vec from = after ? plan_point(map, plan, after - 1) : agent->body.pose.at,
        to = plan_point(map, plan, after);
    float left = (float)(after + 1) - poses;
    return fabsf(left) < 1e-4f ? to : lerp(to, from, left);
}

static Vec plan_facing(const Actor *agent, const DriveTrajectory *plan, float seconds, Vec way) {
    Vec facing = agent->body.pose.facing;
    float poses = seconds / PLAN_SPACING;
    int after = min_i((int)(poses - 1e-4f), plan->count - 1);
    if (!isfinite(plan->poses[after][2])) { // The car keeps its front ahead, or reverses.
        return norm(way) < SHOWS_HEADING ? facing
                                         : scale(unit(way, facing), dot(way, facing) < 0 ? -1 : 1);
    }
    Vec from = after && isfinite(plan->poses[after - 1][2])
                   ? direction_of(plan->poses[after - 1][2])
                   : facing;
    Vec to = direction_of(plan->poses[after][2]);
    float left = clamp_f((float)(after + 1) - poses, 0, 1);
    return left < 1e-4f ? to : unit(lerp(to, from, left), to);
}

// Takes the agent's next pose from its plan, unless `only_check`. False if the plan is too fast.
static bool give_pose(Context *context, World *world, int slot, bool only_check) {
    const DriveMap *map = world->map;
    Actor *agent = &world->actors[slot];
    const DriveTrajectory *plan = &context->plans[agent->row];
    float dt = (float)context->config->dt;
    if (agent->status != ACTOR_DRIVING || plan->count <= 0) {
        return true;
    }
    Vec at = plan_position(map, agent, plan, dt);
    Vec way = sub(plan_position(map, agent, plan, 2 * dt), agent->body.pose.at);
    if (!(distance(at, agent->body.pose.at) <= FASTEST_PLAN * dt &&
          norm(way) <= 2 * FASTEST_PLAN * dt)) {
        return false;
    }
    if (!only_check) {
        Episode *episode = episode_of(context, agent);
        if (agent->controller == BY_ADVICE) {
            stop_taking_advice(context, agent, &(Car){*agent->route, *agent->driver, {0}});
        }
        episode->given_pose = (Pose){at, plan_facing(agent, plan, dt, way)};
        episode->given_speed =
            copysignf(norm(way), dot(way, episode->given_pose.facing)) / (2 * dt);
        agent->controller = BY_POSES;
    }
    return true;
}

// The pose holds for one step. After that, the agent takes actions again unless it gets another.
RARE void move_to_given_pose(const Context *context, Actor *agent) {
    const Episode *episode = episode_of(context, agent);
    float dt = (float)context->config->dt, before = agent->body.speed, speed = episode->given_speed;
    Pose pose = {episode->given_pose.at, unit(episode->given_pose.facing, agent->body.pose.facing)};
    Vec way = sub(pose.at, agent->body.pose.at);
    agent->acceleration = (speed - before) / dt;
    agent->lateral_acceleration = speed * cross(agent->body.pose.facing, pose.facing) / dt;
    agent->slip = norm(way) < SHOWS_HEADING
                      ? 0
                      : cross(pose.facing, unit(way, pose.facing)) * copysignf(1, speed);
    agent->since_halt =
        since_halt(wide(agent->since_halt), wide(before), wide(speed), wide(norm(way)))[0];
    agent->body.pose = pose;
    agent->body.speed = speed;
    agent->controller = BY_ACTIONS;
}
