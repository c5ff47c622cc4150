// The pool of opponents, from which each car of the traffic draws who is to drive it.

#define POOL_STREAM 0xA0761D6478BD642Fu // any odd number that mixes the bits

// From a generator of its own, so that the pool changes no other draw.
static int draw_opponent(DrivePool pool, const Actor *car) {
    Rng rng = {car->route->rng.state * POOL_STREAM};
    float left = rng_between(&rng, 0, 1);
    int drawn = 0;
    for (int i = 0; i < pool.count && left >= 0; i++) {
        drawn = pool.opponents[i].share > 0 ? i : drawn; // Rounded shares may add up to under 1.
        left -= pool.opponents[i].share;
    }
    return drawn;
}

// Call it once, when the car starts. own_controller() gives the same answer from then on.
// Cyclists and the locals of a lively world always get the reactive driver.
static Controller draw_controller(const Context *context, const World *world, Actor *car) {
    bool draws = car->role == ROLE_CAR &&
                 (car->object < 0 || world->map->objects[car->object].type == DRIVE_VEHICLE);
    car->mind->car.learner.opponent = draws ? draw_opponent(context->pool, car) : 0;
    return own_controller(car);
}

// The first opponent after `previous` whose network is driving in this world, or 0 if none is left.
static int next_network(const World *world, int previous) {
    int next = 0;
    FOR_EACH_TRAFFIC (slot, world, BY_NETWORK) {
        int opponent = world->actors[slot].mind->car.learner.opponent;
        next = opponent > previous && (!next || opponent < next) ? opponent : next;
    }
    return next;
}

// A network takes all of its cars in one turn, while its weights are in the cache.
#define FOR_EACH_NETWORK(opponent, world)                                                          \
    for (int opponent = next_network(world, 0); opponent; opponent = next_network(world, opponent))

#define FOR_EACH_CAR_OF(slot, world, which)                                                        \
    FOR_EACH_TRAFFIC (slot, world, BY_NETWORK)                                                     \
        if ((world)->actors[slot].mind->car.learner.opponent == (which))
