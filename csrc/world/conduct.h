// What the judge remembers of an actor from step to step. It starts as zeros.
#pragma once

#include "../map/map.h"

// Snapshots hold these numbers.
typedef enum DoubtKind {
    NO_DOUBT = 0,
    WHICH_LANE = 1, // Lanes fork or overlap at the line, so the light may be meant for others.
    WHICH_TURN = 2, // The light was the actor's, but it had halted, so it may turn right.
} DoubtKind;

// A red light that an actor has passed, and that the judge has not yet ruled on.
typedef struct Doubt {
    int32_t open;     // DoubtKind
    int32_t may_turn; // The actor halted first, and the light allows a right turn on red.
    int32_t clock;    // The world's clock at the crossing.
    Pose pose;        // The actor's pose at the crossing.
    float ground;     // The height of the road there.
    int32_t light;    // DriveLight: what the light showed then, red or flashing red.
} Doubt;

// Where an actor's centre is. Snapshots hold these numbers.
typedef enum Side {
    WITHIN_BORDER = 0, // It is within the border of the drivable surface.
    BEYOND_BORDER = 1,
    BY_A_YARD = 2, // It is beyond the border, but in or near paved ground.
} Side;

typedef struct Conduct {
    int32_t wrong_way;    // It drove against its lane during the last step.
    float lane_known_for; // Metres until `wrong_way` is looked up again.
    int32_t side;         // Side
    float side_known_for; // Metres until `side` is looked up again.
    Doubt doubt;
} Conduct;

// Its lines in the table of fields.c.
// clang-format off
#define CONDUCT_FIELDS(X) \
    X("conduct.wrong_way",      INT32,   conduct.wrong_way,      FLAG, 0) \
    X("conduct.lane_known_for", FLOAT32, conduct.lane_known_for, WITHIN(1e12), 0) \
    X("conduct.off_surface",    INT32,   conduct.side,           WITHIN_BORDER, BY_A_YARD, 0) \
    X("conduct.side_known_for", FLOAT32, conduct.side_known_for, WITHIN(1e12), 0) \
    X("conduct.doubt.open",     INT32,   conduct.doubt.open,     NO_DOUBT, WHICH_TURN, NO_DOUBT) \
    X("conduct.doubt.may_turn", INT32,   conduct.doubt.may_turn, FLAG, 0) \
    X("conduct.doubt.clock",    INT32,   conduct.doubt.clock,    0, MOST_STEPS, 0) \
    X("conduct.doubt.pose",     FLOAT32, conduct.doubt.pose,     WITHIN(1e12), 0) \
    X("conduct.doubt.ground",   FLOAT32, conduct.doubt.ground,   WITHIN(1e12), 0) \
    X("conduct.doubt.light",    INT32,   conduct.doubt.light,    0, DRIVE_FLASHING_RED, DRIVE_RED)
// clang-format on
