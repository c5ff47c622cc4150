"""Training on the raster, and what the commands do with such a run."""

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.mirror import Mirror
from tests.helpers.commands import drive
from tests.helpers.env_classes import Picture
from tests.helpers.running import THROTTLE, hold, play, started
from tests.helpers.scenes import jumble
from tests.helpers.training import weights

RASTER = {"observation": "raster", "raster_size": 18, "raster_span": 30.0, "observe_time": True}
TOWN = {"num_maps": 1, "town_size": 1, "episode_length": 12, "max_agents_per_world": 8}
TOWN |= {"min_agents_per_world": 8}


def flags(settings):
    return [f"--env.{key}={str(value).lower()}" for key, value in settings.items()]


def test_the_mirror_agrees_with_a_mirrored_scene():
    scene, other = jumble(3), jumble(3)
    tracks = other.tracks
    tracks.y, tracks.vy, tracks.heading = -tracks.y, -tracks.vy, -tracks.heading
    tracks.goal = tracks.goal * (1, -1, 1)
    for road in other.roads:  # An edge has the road to its left.
        road.points = road.points[:: -1 if road.kind == "road_edge" else 1] * (1, -1, 1)
    env, mirrored = play(scene, **RASTER), play(other, **RASTER)
    mirror = Mirror(env._config)
    hold(env, THROTTLE + 2, 3), hold(mirrored, THROTTLE - 2, 3)
    seen = mirror.observations(env.observations)
    picture, *blocks = env.observation_layout.values()
    for block in blocks:
        np.testing.assert_allclose(block.read(seen), block.read(mirrored.observations), atol=1e-4)
    wrong, wrong_without = (
        (picture.read(rows) != picture.read(mirrored.observations)).sum(axis=(0, 2, 3))
        for rows in (seen, env.observations)
    )
    assert wrong_without[-1] and (wrong <= wrong_without / 10).all()


def test_the_trainer_stores_bytes_and_mirrors_half_of_them(make_trainer):
    stored = []
    for mirror in (False, True):
        trainer = make_trainer(env=RASTER, train={"mirror": mirror})
        trainer.collect()
        experience = trainer.experience
        assert (experience.samples[:, 0] >= 0).all()
        stored.append(experience.observations[:32].numpy())
    assert stored[0].dtype == np.uint8
    assert (stored[1][:16] == stored[0][:16]).all()
    assert (stored[1][16:] == Mirror(trainer.run_config.env).observations(stored[0][16:])).all()


@pytest.mark.parametrize("size", [8, 19, 64, 256])
def test_every_corner_of_every_layer_reaches_the_features(torch, size):
    from drive.policies.network import Network

    torch.manual_seed(0)
    network = Network(EnvConfig(observation="raster", raster_size=size), PolicyConfig("cnn"))
    rows = torch.zeros(17, network.observation_size, dtype=torch.uint8)
    pictures = network.layout["picture"].read(rows)
    pictures[:, -2:] = 128
    for layer in range(8):
        pictures[1 + layer, layer, 0, 0] = pictures[9 + layer, layer, -1, -1] = 255
    features = network.encode(rows)
    assert (features[1:] != features[0]).any(1).all()
    network.input_type = torch.bfloat16
    torch.testing.assert_close(network.encode(rows).float(), features, atol=0.03, rtol=0.03)


def test_a_users_network_gets_floats_in_the_layout_of_its_spec(torch):
    from drive.policies.network import Network

    class Noting(torch.nn.Module):
        def __init__(self, spec):
            super().__init__()
            self.spec = spec

        def forward(self, observations):
            return observations

    env = started(num_agents=8, **TOWN, **RASTER)
    network = Network(env._config, PolicyConfig("mine:Noting"), Noting)
    given, spec = network.encode(torch.from_numpy(env.observations)), network.body.spec
    assert given.shape == (8, spec.observation_size)
    for name, block in env.observation_layout.items():
        assert (spec.layout[name].read(given).numpy() == block.read(env.observations)).all()
    assert spec.layout["picture"].read(given * spec.gains).max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*flags(RASTER), "--policy.network=mlp"], "policy.network mlp cannot read a raster"),
        (["--policy.network=cnn"], "policy.network cnn needs a picture"),
    ],
)
def test_a_network_for_another_observation_is_refused(train, tmp_path, words, message):
    status, _, errors = train(tmp_path / "run", *words)
    assert status == 2 and message in errors
    assert not (tmp_path / "run").exists()


def test_the_network_also_reads_the_picture_of_an_env_class(torch, small_config, tmp_path):
    from drive.train import train

    settings = {"config": small_config, "steps": 500, "env_class": Picture}
    train(tmp_path, policy={"network": "cnn"}, **settings)
    with np.load(tmp_path / "policy.npz") as stored:
        assert stored["weights/picture.layers.0.weight"].shape == (4, 2 * 4 * 4)
    assert evaluate(tmp_path, env_class=Picture, **TOWN).summary()["n"] == 8


@pytest.fixture(scope="module")
def run(torch, tmp_path_factory):
    """Of the preset, with the default's mirror and anchor on top."""
    from drive.train import train

    folder = tmp_path_factory.mktemp("raster")
    table = {"anchor": "idm", "anchor_weight": 0.1, "mirror": True, "ranks": 1, "device": "cpu"}
    train(folder, config="raster", steps=1500, env=TOWN | {"num_agents": 8}, train=table)
    return folder


@pytest.mark.slow
def test_every_command_takes_the_run(run, train, capsys, tmp_path):
    before = weights(run / "policy.npz")
    assert (
        train(
            run, "--config", "raster", *flags(TOWN | {"num_agents": 8}), "--resume", "--steps=4000"
        )[0]
        == 0
    )
    assert weights(run / "policy.npz") != before
    commands = {"eval": "a.csv", "render": "a.html", "rollout": "a.npz"}
    for command, out in commands.items():
        words = [command, "--policy", run, "--out", tmp_path / out, "--env.num_agents=8"]
        status, result, errors = drive(capsys, *words, *flags(TOWN))
        assert status == 0 and result["n"] >= 8, errors
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["observations"].dtype == np.uint8


@pytest.mark.slow
def test_the_policy_takes_only_bytes_and_cannot_be_the_traffic(run):
    policy = load_policy(run)
    env = started(num_agents=8, **TOWN, **policy.env_settings)
    assert (policy(env.observations) == policy.start(env, 0)()).all()
    with pytest.raises(ConfigError, match="as the bytes that they are"):
        policy(env.observations / 255)
    with pytest.raises(ConfigError, match="it is convolutional"):
        Drive(traffic=run)


def test_a_policy_beside_others_sees_what_it_would_alone():
    seen = []

    def start(env, seed):
        seen.append([])

        def act():
            seen[-1].append(env.observations[0].copy())
            return env.idm_actions()

        return act

    policy, long = Policy("watcher", start, RASTER), TOWN | {"episode_length": 60}
    long |= {
        "min_agents_per_world": 1,
        "max_agents_per_world": 1,
        "num_maps": 4,
        "traffic_per_world": 0,
    }
    evaluate(policy, **long)
    count = len(seen)
    evaluate(policy, others="idm", **long)
    assert np.array_equal(np.concatenate(seen[:count]), np.concatenate(seen[count:]))
