"""A policy that was trained with limited senses is scored with them."""

import pytest

from drive.evaluation import evaluate
from tests.helpers.scenes import behind_a_lorry

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch")]


def test_a_checkpoint_brings_its_senses_unless_they_are_overridden(train, tmp_path):
    status, _, shown = train(
        tmp_path, "--env.occlusion=true", "--env.field_of_view=120", "--steps=1"
    )
    assert status == 0, shown

    def senses(**settings):
        result = evaluate(tmp_path / "policy.npz", map_dir=[behind_a_lorry()], **settings)
        return [result.summary()["rules"][key] for key in ("occlusion", "field_of_view")]

    assert (senses(), senses(occlusion=False)) == ([True, 120], [False, 120])
