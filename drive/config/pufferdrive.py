"""What to use here in place of PufferDrive's keywords and values."""

_RESPAWNED = "a new life is an episode like any other here, so leave it out"

KEYWORDS = {
    "init_mode": "every logged object is present here, and control_mode picks those that get a row",
    "goal_speed": "a goal counts at any speed here; write a reward from agent_state() instead",
    "goal_target_distance": "use min_goal_distance and max_goal_distance",
    "termination_mode": "a world restarts at episode_length, or once no agent is left; "
    "goal_behavior says whether one stays after its goal",
    "max_controlled_agents": "use max_agents_per_world where drivers are spawned, "
    "and control_mode on logs",
    "use_all_maps": "drive eval plays every scene once, as does reset(options={'scenes': ids}); "
    "leave out num_maps to draw from all",
    "scenario_length": "use episode_length",
    "reward_ade": "no reward follows the log here; log_displacement in the infos measures it",
    "reward_goal_post_respawn": _RESPAWNED,
    "spawn_immunity_timer": _RESPAWNED,
    "human_agent_idx": "use drive render --follow",
}
# By setting and value.
VALUES = {
    ("control_mode", "control_wosac"): "use 'control_agents' with init_steps=10, "
    "or drive eval --sim-agents for a submission",
}
