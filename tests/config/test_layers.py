import pytest

from drive.config.run import RunConfig
from drive.config.toml import read_config
from drive.errors import ConfigError


@pytest.mark.parametrize(("key", "value"), [("num_agents", 2), ("resample_frequency", 4)])
def test_a_presets_groups_give_way_to_the_user_but_the_users_own_do_not(key, value):
    """A step of the preset is two ticks."""
    preset = read_config("default")
    assert RunConfig.resolve(preset, {"env": {key: value}}).env.resample_groups == 2
    with pytest.raises(ConfigError, match="resample_groups"):
        RunConfig.resolve(preset, {"env": {key: value, "resample_groups": 3}})
