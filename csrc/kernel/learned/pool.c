// The pool of opponents, from which each car of the traffic draws who is to drive it.

// Call it once, when the car starts. own_controller() gives the same answer from then on.
// Cyclists and the locals of a lively world always get the reactive driver.
static Controller draw_controller(const Context *context, const World *world, Actor *car) {
    bool draws = car->role == ROLE_CAR &&
                 (car->object < 0 || world->map->objects[car->object].type == DRIVE_VEHICLE);
    car->mind->car.learner.opponent = draws && context->traffic_policy;
    return own_controller(car);
}
