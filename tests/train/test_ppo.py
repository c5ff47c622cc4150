"""The learner's arithmetic, against the envs' own outputs and plain loops."""

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.config.run import RunConfig
from drive.config.toml import read_config
from drive.policies.mirror import Mirror
from drive.puffer import import_pufferlib
from drive.train.advantage import estimate_advantages
from tests.helpers.training import yard

NETWORKS = {
    "mlp": {},
    "continuous": {"env": {"action_type": "continuous"}},
    "jerk": {"env": {"dynamics_model": "jerk"}},
    "set": {"env": {"observation": "vector", "max_partners": 3, "max_roads": 6}},
    "cnn": {"env": {"observation": "raster", "raster_size": 18}},
    "lstm": {"policy": {"lstm": True}},
    "float16": {"env": {"observation_dtype": "float16"}},
    "float16 lstm": {"env": {"observation_dtype": "float16"}, "policy": {"lstm": True}},
    "held lstm": {"policy": {"lstm": True}, "train": {"action_repeat": 5}},
    "pooled lstm": {"policy": {"lstm": True}, "vec": {"batch_size": 1}},
}
# Goals so wide that untrained cars reach some, which leaves masked rows.
EASY = {"goal_radius": 9.0, "episode_length": 12}


def record(trainer):
    """Copies of everything that the vector hands to the trainer from now on."""
    vec, steps = trainer.vec, []
    receive = vec.recv

    def recv():
        result = receive()
        names = ("observations", "final_observations", "rewards", "terminals", "truncations")
        steps.append({name: getattr(vec, name).copy() for name in (*names, "masks")})
        return result

    vec.recv = recv
    return steps


def test_advantages_bootstrap_truncations_skip_masked_rows_and_keep_large_rewards(
    make_trainer, torch
):
    settings = {"gamma": 0.9, "gae_lambda": 0.8, "horizon": 40}
    trainer = make_trainer(env=EASY | {"reward_goal": 7.0}, train=settings)
    torch.nn.init.normal_(trainer.policy.head.weight)  # values far from zero
    steps = record(trainer)
    trainer.collect()
    trainer.collect()
    steps = steps[40:]  # the second batch, which begins with the last step of the first
    seen = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    assert seen["truncations"].any() and seen["rewards"].max() >= 7 and not seen["masks"].all()

    def value(observations):
        with torch.no_grad():
            hidden = trainer.policy.encode(torch.from_numpy(observations))
            return trainer.policy.decide(hidden)[1].numpy()

    expected, later = [], 0
    for t in reversed(range(40)):
        terminal, truncated = seen["terminals"][t + 1], seen["truncations"][t + 1]
        ahead = np.where(
            truncated, value(seen["final_observations"][t + 1]), value(seen["observations"][t + 1])
        )
        error = seen["rewards"][t + 1] + 0.9 * ahead * ~terminal - value(seen["observations"][t])
        later = error + 0.9 * 0.8 * later * ~(terminal | truncated)
        expected.insert(0, later[seen["masks"][t]])
    np.testing.assert_allclose(trainer.advantages()[0], np.concatenate(expected), atol=1e-3)

    trainer.learn()
    assert trainer.steps == seen["masks"][:40].sum()
    stored = trainer.experience.observations[: trainer.steps].numpy()
    np.testing.assert_array_equal(stored, seen["observations"][:40][seen["masks"][:40]])


@pytest.mark.parametrize("shape", [(1, 2), (300, 33)])
def test_advantages_equal_those_of_pufferlibs_kernel(pufferlib, torch, shape):
    import_pufferlib("pufferlib._C")
    random = np.random.default_rng(0)
    values, rewards = random.standard_normal((2, *shape), np.float32)
    ended = (random.random(shape) < 0.1).astype(np.float32)
    theirs, ratios = np.zeros_like(values), np.ones_like(values)  # on-policy, so without V-trace
    tables = map(torch.from_numpy, (values, rewards, ended, ratios, theirs))
    torch.ops.pufferlib.compute_puff_advantage(*tables, 0.99, 0.9, 1.0, 1.0)
    ours = estimate_advantages(values, rewards, ended, 0.99, 0.9)
    assert ours.dtype == np.float32 and theirs.any()
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("batch_size", [1, 2])
def test_a_held_action_is_discounted_and_counted_by_its_ticks(make_trainer, torch, batch_size):
    env = EASY | {"episode_length": 13, "reward_progress": 1.0}
    settings = {"gamma": 0.9, "horizon": 20, "action_repeat": 3}
    trainer = make_trainer(env=env, vec={"batch_size": batch_size}, train=settings)
    torch.nn.init.zeros_(trainer.policy.head.weight)
    torch.nn.init.constant_(trainer.policy.head.bias, 5)  # the value of any state
    steps = record(trainer)
    trainer.collect()
    assert trainer.vec.get_env_attr("action_repeat") == [3, 3]
    seen = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    rewards, cut = (seen[name].reshape(21, 32).T for name in ("rewards", "truncations"))
    assert cut.any()
    np.testing.assert_allclose(trainer.experience.rewards, rewards + 0.9**3 * 5 * cut, atol=1e-4)
    trainer.learn()
    assert 2 * trainer.experience.count < trainer.steps < 3 * trainer.experience.count


@pytest.mark.parametrize(
    ("layers", "played", "validated"),
    [
        ([], 2, 1),
        ([{"train": {"action_repeat": 3}}], 3, 1),
        ([{"env": {"action_repeat": 1}}], 1, 1),
        ([{"env": {"action_repeat": 4}}], 4, 4),
        ([{"env": {"action_repeat": 2}}, {"train": {"action_repeat": 4}}], 4, 2),
    ],
)
def test_the_envs_repeat_replaces_that_of_training(layers, played, validated):
    config = RunConfig.resolve(read_config("default"), *layers)
    assert (config.played_env().action_repeat, config.env.action_repeat) == (played, validated)


def test_a_time_limit_that_is_observed_is_an_end_but_a_resample_is_not(make_trainer, torch):
    env = {"observe_time": True, "episode_length": 12, "resample_frequency": 17}
    trainer = make_trainer(env=env, train={"gamma": 1.0, "horizon": 40})
    torch.nn.init.zeros_(trainer.policy.head.weight)
    torch.nn.init.constant_(trainer.policy.head.bias, 5)  # the value of any state
    steps = record(trainer)
    trainer.collect()
    seen = {name: np.stack([step[name] for step in steps], 1) for name in steps[0]}
    owed = (trainer.experience.rewards - seen["rewards"])[seen["truncations"]]
    at_limit = seen["final_observations"][seen["truncations"]][:, -1] == 0
    assert 0 < at_limit.mean() < 1
    np.testing.assert_allclose(owed, np.where(at_limit, 0, 5), atol=1e-5)


@pytest.mark.parametrize("name", NETWORKS)
def test_training_sees_the_probabilities_that_acting_used(make_trainer, torch, name):
    tables = NETWORKS[name] | {"env": EASY | NETWORKS[name].get("env", {})}
    tables["train"] = tables.get("train", {}) | {"learning_rate": 0.0, "mirror": True}
    trainer = make_trainer(**tables)
    torch.nn.init.normal_(trainer.policy.head.weight, std=0.3)
    for _ in range(3):
        trainer.collect()
        assert abs(trainer.learn()["approx_kl"]) < 1e-6


@pytest.mark.parametrize("name", NETWORKS)
def test_every_weight_is_trained(make_trainer, name):
    trainer = make_trainer(
        **NETWORKS[name] | {"env": {"max_controls": 0} | NETWORKS[name].get("env", {})}
    )
    before = trainer.policy.arrays()
    trainer.collect()
    trainer.learn()
    after = trainer.policy.arrays()
    fixed = ["gains", "picture.gains", "picture.centres"] if name == "cnn" else ["gains"]
    assert [key for key in before if np.array_equal(before[key], after[key])] == fixed


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("anchor_weight", [0.0, 0.7])
def test_the_fused_mlp_learns_as_autograd_does(make_trainer, torch, anchor_weight, bfloat16):
    from drive.train.anchor import Anchor

    settings = {"anchor_weight": anchor_weight, "ent_coef": 0.3, "bfloat16": bfloat16}
    trainer = make_trainer(env=EASY, train=settings)
    trainer.anchor = Anchor.blank(trainer.run_config.env, trainer.ranks.device)
    trainer._match_type(trainer.anchor)
    trainer.collect()
    for network in (trainer.policy, trainer.anchor.network):  # so that some ratios are clipped
        torch.nn.init.normal_(network.head.weight, std=0.1, generator=torch.manual_seed(0))
    played, gradient, found = trainer.experience, trainer._optimizers.gradient, []
    targets = np.random.default_rng(0).normal(size=(4, played.count)).astype(np.float32)
    targets[2], targets[3] = np.abs(targets[2]) / played.count, played.logprobs[: played.count]
    assert played.fused
    for fused in (played.fused, None):
        played.fused = fused
        trainer._backward(np.arange(1, played.count), targets, terms := torch.zeros(6))
        found.append((terms, gradient.clone()))
        gradient.zero_()
    assert 0.1 < terms[4] < 0.7 and (terms[5] > 0) == (anchor_weight > 0)
    tolerance = (0.01 if bfloat16 else 1e-5) * found[1][1].abs().max().item()
    torch.testing.assert_close(found[0], found[1], atol=tolerance, rtol=1e-4)


def test_the_fused_mlp_draws_and_imitates_as_the_network_does(make_trainer, torch):
    trainer = make_trainer()
    network, fused, gradient = (
        trainer.policy,
        trainer.experience.fused,
        trainer._optimizers.gradient,
    )
    generator = torch.Generator().manual_seed(0)
    torch.nn.init.normal_(network.head.weight, std=0.3, generator=generator)
    fused.refresh()
    seen = torch.rand(300, network.observation_size, generator=generator) / 4
    distribution, values = network.decide(network.encode(seen))
    actions = distribution.sample(generator.manual_seed(1))
    expected = torch.stack([values, actions, distribution.log_prob(actions)])
    torch.testing.assert_close(fused.act(seen, generator.manual_seed(1)), expected)
    assert len(actions.unique()) > 10
    (-expected[2].mean()).backward()
    fused.imitate(seen, actions, 1 / 300, by_hand := torch.empty_like(gradient))
    torch.testing.assert_close(by_hand, gradient)


def test_muon_steps_each_matrix_as_if_it_were_alone(torch):
    from drive.train.optimizers import Muon

    generator = torch.Generator().manual_seed(0)
    matrices = [torch.zeros(shape) for shape in [(8, 20), (8, 14), (30, 8), (4, 9)]]
    for scale, matrix in enumerate(matrices):
        matrix.grad = 10**scale * torch.randn(matrix.shape, generator=generator)
    alone = [matrix.clone() for matrix in matrices]
    for matrix, twin in zip(matrices, alone, strict=True):
        twin.grad = matrix.grad
    for group in (matrices, *([twin] for twin in alone)):
        muon = Muon(group, 0.0, torch.float32)
        muon.param_groups[0]["lr"] = 1.0
        muon.step()
    torch.testing.assert_close(matrices, alone, atol=1e-4, rtol=0)
    for matrix in matrices:
        sizes = torch.linalg.svdvals(matrix) / (0.2 * max(matrix.shape) ** 0.5)
        assert sizes.min() > 0.6 and sizes.max() < 1.25 and (matrix * matrix.grad).sum() < 0


def test_resamples_are_spread_and_a_resume_draws_other_scenes(make_trainer):
    tables = {"env": {"resample_frequency": 910}, "vec": {"num_envs": 8}}
    fresh = make_trainer(**tables)
    ticks, scenes = (fresh.vec.get_env_attr(key) for key in ("tick", "scene_ids"))
    fresh.collect()
    fresh.learn()
    resumed = make_trainer(fresh.checkpoint(1.0), **tables)
    for spread in (ticks, resumed.vec.get_env_attr("tick")):
        assert len(set(spread)) >= 6 and np.ptp(spread) > 300
    assert not any(ids in scenes for ids in resumed.vec.get_env_attr("scene_ids"))


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_a_checkpoint_restores_weights_and_optimizer(make_trainer, torch, optimizer):
    first = make_trainer(train={"optimizer": optimizer})
    first.collect()
    first.learn()
    second = make_trainer(first.checkpoint(1.0), train={"optimizer": optimizer})
    for trainer in (first, second):
        sum(parameter.square().sum() for parameter in trainer.policy.parameters()).backward()
        trainer._optimizers.step(0.01)
    np.testing.assert_equal(first.policy.arrays(), second.policy.arrays())
    assert (second.steps, second.updates) == (first.steps, 1)


@pytest.mark.parametrize("optimizer", ["muon", "adam"])
def test_a_dead_unit_leaves_no_subnormal_floats(make_trainer, optimizer):
    settings = {"env": EASY, "train": {"optimizer": optimizer}}
    trainer = make_trainer(**settings)
    trainer.collect()
    trainer.learn()
    start = trainer.checkpoint(0)
    start.weights["layers.0.bias"][0] = -100
    start.weights["layers.0.weight"][0] = 1e-40
    for name, values in start.optimizer.items():
        if name.startswith("layers.0.") and values.ndim:
            values[0] = 1e-40

    trainer = make_trainer(start=start, **settings)
    trainer.collect()
    trainer.learn()
    end = trainer.checkpoint(0)
    for name, values in (end.weights | end.optimizer).items():
        assert not ((values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)).any(), name


def test_sampling_favours_large_advantages_and_leaves_none_out(torch):
    from drive.train.ppo import sample_chances

    advantages = np.random.default_rng(0).standard_t(3, 5000).astype(np.float32)
    advantages[0] = 0
    chances = sample_chances(advantages, 0.3)
    assert chances.mean() == pytest.approx(0.3, abs=0.01)
    assert chances.min() > 0.02 and chances.max() == 1
    assert (np.diff(chances[np.argsort(np.abs(advantages))]) >= 0).all()


def test_distributions_agree_with_torch(torch):
    from torch.distributions import kl_divergence

    from drive.policies.distributions import Gaussian, TwoChoices

    generator = torch.Generator().manual_seed(0)
    along, across = (torch.randn(size, 1, generator=generator) for size in (7, 13))
    ours = TwoChoices(along.expand(7, 50_000), across.expand(13, 50_000))
    joint = torch.distributions.Categorical(logits=(along + across.T).flatten())
    actions = ours.sample(generator)
    torch.testing.assert_close(
        actions.bincount(minlength=91) / 50_000, joint.probs, atol=0.006, rtol=0
    )
    torch.testing.assert_close(ours.log_prob(actions), joint.log_prob(actions))
    torch.testing.assert_close(ours.entropy()[0], joint.entropy())
    other = torch.distributions.Categorical(logits=(2 * along - across.T).flatten())
    torch.testing.assert_close(
        ours.divergence_from(TwoChoices(2 * along, -across))[0], kl_divergence(other, joint)
    )

    mean, log_std = torch.randn(50, 2, generator=generator), torch.tensor([-1.0, 0.3])
    ours, normal = Gaussian(mean, log_std), torch.distributions.Normal(mean, log_std.exp())
    actions = ours.sample(generator)
    torch.testing.assert_close(ours.log_prob(actions), normal.log_prob(actions).sum(1))
    torch.testing.assert_close(ours.entropy(), normal.entropy().sum(1))
    other = torch.distributions.Normal(-mean, (-log_std).exp())
    torch.testing.assert_close(
        ours.divergence_from(Gaussian(-mean, -log_std)), kl_divergence(other, normal).sum(1)
    )


def test_the_set_encoder_ignores_order_and_padding(torch):
    from drive.env.layout import observation_layout
    from drive.policies.bodies import SetEncoder

    few, many = (observation_layout(EnvConfig(max_partners=n))["partners"] for n in (3, 5))
    encoder = SetEncoder(few, 8)
    torch.nn.init.ones_(encoder.first.bias)  # so that padding would show
    slots = torch.randn(4, 3, few.shape[1])
    ego = torch.zeros(4, few.slice.start)
    expected = encoder(torch.cat([ego, slots.flatten(1)], 1))
    encoder.block = many
    padded = torch.cat([slots.flip(1), torch.zeros(4, 2, few.shape[1])], 1)
    torch.testing.assert_close(encoder(torch.cat([ego, padded.flatten(1)], 1)), expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"observation": "rays", "ray_partners": 2, "observe_time": True},
        {"observation": "rays", "dynamics_model": "jerk"},
        {"observation": "rays", "action_type": "continuous", "observe_lanes": True},
        {"observation": "vector", "max_roads": 0},
    ],
)
def test_the_mirror_agrees_with_a_mirrored_scene(settings):
    from drive.scenes.scene import Road

    mirror = Mirror(EnvConfig(**settings))
    envs = []
    for flip in (1, -1):
        scene = yard(0, flip)
        scene.tracks.x[1], scene.tracks.y[1] = 9.0, 6.3 * flip
        scene.roads.append(Road("lane", np.array([(-9, -1.2), (5, 0.7), (28, 3)]) * (1, flip)))
        envs.append(Drive(num_agents=2, map_dir=[scene], **settings))
        envs[-1].reset()
    envs[0].single_action_space.seed(0)
    for _ in range(20):
        actions = np.array([envs[0].single_action_space.sample() for _ in range(2)])
        original, mirrored = envs[0].step(actions)[0], envs[1].step(mirror.actions(actions))[0]
        np.testing.assert_allclose(mirror.observations(original), mirrored, atol=1e-4)
    assert np.abs(original - mirrored).max() > 0.1


@pytest.mark.parametrize("able", [False, True])
def test_bfloat16_is_used_only_on_a_processor_that_has_it(make_trainer, torch, monkeypatch, able):
    """Torch emulates it on the others, which is slow but lets every machine run this."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": able}, raising=False)
    plain, halved = (make_trainer(train={"bfloat16": wish}) for wish in (False, True))
    seen = torch.rand(70, plain.policy.observation_size, generator=torch.Generator().manual_seed(0))
    exact, found = (trainer.policy.encode(seen).float() for trainer in (plain, halved))
    assert torch.equal(exact, found) != able
    torch.testing.assert_close(found, exact, atol=0.03 * exact.max().item(), rtol=0)
    halved.collect()
    assert np.isfinite(list(halved.learn().values())).all()
    assert {weights.dtype for weights in halved.policy.parameters()} == {torch.float32}
