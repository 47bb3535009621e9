import msgspec
import pytest

from waved.core.settings import decode_unit
from waved.delegation.feature import FEATURE
from waved.delegation.settings import AgentSettings, DelegationSettings


@pytest.mark.parametrize(
    ("table", "mend"),
    [
        ({"like": "aider"}, "one of claude, codex"),
        ({"like": "claude", "access": {"read": []}}, "remove `access`"),
        ({"model_args": ["--model"]}, "with {model}"),
        ({"quiet_for": "5s"}, "interactive = true"),
    ],
)
def test_a_table_that_cannot_work_names_the_mend(table, mend):
    with pytest.raises(msgspec.ValidationError, match=mend):
        msgspec.convert({"argv": ["x"], **table}, AgentSettings, dec_hook=decode_unit)


def test_the_default_agent_must_exist():
    with pytest.raises(ValueError, match="no agent 'clod'"):
        FEATURE.check({"delegation": DelegationSettings(agent="clod"), "agents": {}})
