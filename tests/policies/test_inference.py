"""Networks that run on torch."""

from drive import Drive
from drive.policies import load_policy
from tests.helpers.running import ROOT


def test_a_policy_uses_one_thread_and_leaves_the_users_setting(torch, monkeypatch):
    policy = load_policy(ROOT / "tests/stored/samples/checkpoint-1-lstm.npz")
    env = Drive(num_agents=4, num_maps=1, **policy.env_settings)
    env.reset()
    from drive.policies.network import Network

    act, used, encode = policy.start(env, 0), set(), Network.encode

    def counting(network, inputs):
        used.add(torch.get_num_threads())
        return encode(network, inputs)

    monkeypatch.setattr(Network, "encode", counting)
    torch.set_num_threads(2)
    try:
        act()
        assert used == {1} and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
