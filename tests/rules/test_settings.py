import ast
from pathlib import Path

import pytest

import waved
from waved.daemon.config import ConfigFile
from waved.daemon.daemon import feature_types
from waved.rules.settings import rules_of
from waved.rules.triggers import TRIGGERS
from waved.terminals.registry import terminal_kinds
from waved_protocol.errors import WavedError

CUSTOM, RUN = 'type = "custom"\n', 'run = "true"\n'
ENDED = f'type = "job_finished"\n{RUN}'


@pytest.fixture
def load(tmp_path):
    def load(table):
        (tmp_path / "config.toml").write_text(f"[rules.mine]\n{table}")
        file = ConfigFile(tmp_path / "config.toml", True, feature_types(), terminal_kinds())
        return rules_of(file.load().sections["rules"])["mine"]

    return load


@pytest.mark.parametrize(
    ("when", "passing", "failing"),
    [
        ("x = 1", [1, 1.0], [True, "1", None, [1]]),
        ('x = ["a", "b"]', ["a", "b"], ["ab", {}]),
        ("x.not = [0, 130]", [1, -1], [0, 130, None]),
        ('x.under = "/src/app/"', ["/src/app", "/src/app/a"], ["/src/apple", "/src/app/..", 1]),
        ('x.under = "/"', ["/", "/src"], ["src", None]),
        ('x.like = "make*"', ["make", "make a\nb"], ["cmake", 7]),
        ('x.at_least = "5m"', [300, 300.5], [299.9, None, "400"]),
        ("x = { above = 0, below = 2 }", [1], [0, 2, True]),
        ("x.at_most = 1", [1], [2]),
        ("x.exists = false", [None], [0, ""]),
    ],
)
def test_conditions(load, when, passing, failing):
    rule = load(f"{CUSTOM}{RUN}when.data.{when}")
    verdicts = [rule.matches({"type": "custom", "data": {"x": x}}) for x in passing + failing]
    assert verdicts == [True] * len(passing) + [False] * len(failing)


def test_conditions_reach_into_published_data(load):
    rule = load(f'{CUSTOM}{RUN}when.data.a.b.above = 1\nwhen."data.not" = "x"')
    assert rule.matches({"type": "custom", "data": {"a": {"b": 2}, "not": "x"}})
    assert rule.mismatch({"type": "custom", "data": {"a": 5, "not": "x"}}) == (
        "data.a.b is missing, and the rule wants above = 1"
    )


def test_a_folder_matches_through_its_link_and_without_it(load, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    rule = load(f'{CUSTOM}{RUN}when.data.under = "{tmp_path}/link"')
    for name in ("link", "real"):
        assert rule.matches({"type": "custom", "data": f"{tmp_path}/{name}/src"})


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (RUN, "rules.mine: add the key `type`"),
        (RUN + 'type = "job_finishd"', "rules.mine.type: .*did you mean `job_finished`"),
        (RUN + 'type = "deploy"', 'rules.mine.type: .*when.name = "deploy"'),
        (RUN + 'type = "pane_output"', "rules.mine.type: "),
        (RUN + "type = []", "rules.mine.type: "),
        (CUSTOM, "rules.mine.run: give either"),
        (CUSTOM + RUN + 'delegate = "x"', "rules.mine.run: give either"),
        (CUSTOM + "run = []", "rules.mine.run: it is empty"),
        (CUSTOM + RUN + "debounse = 1", "rules.mine.debounse: .*`debounce`"),
        (CUSTOM + RUN + 'debounce = "soon"', "rules.mine.debounce: .*not a duration"),
        (CUSTOM + RUN + 'debounce = "999d"', "rules.mine.debounce: .*365d"),
        (CUSTOM + RUN + "max_age = 0", "rules.mine.max_age: "),
        (CUSTOM + RUN + 'rate = "0/m"', "rules.mine.rate: "),
        (CUSTOM + RUN + 'rate = "5/0s"', "rules.mine.rate: "),
        (CUSTOM + RUN + 'rate = "often"', "rules.mine.rate: "),
        (CUSTOM + RUN + 'on = "nowhere"', "rules.mine.on: .*`nowhere`; use .*tmux"),
        (CUSTOM + RUN + 'cwd = "src"', "rules.mine.cwd: "),
        (CUSTOM + RUN + 'env."A=B" = "c"', "rules.mine.env.A=B: "),
        (CUSTOM + RUN + 'agent = "claude"', "rules.mine.agent: only a rule with `delegate`"),
        (CUSTOM + RUN + 'when.cwd.undr = "/"', "rules.mine.when.cwd.undr: .*`under`"),
        (CUSTOM + RUN + 'when.cwd.under = "src"', "rules.mine.when.cwd.under: "),
        (CUSTOM + RUN + "when.n.above = true", "rules.mine.when.n.above: "),
        (CUSTOM + RUN + "when.n = {}", "rules.mine.when.n: "),
        (CUSTOM + RUN + "when.n = 2027-01-01", "rules.mine.when.n: "),
        (ENDED + "when.exitcode = 1", "rules.mine.when.exitcode: .*`exit_code`"),
        (ENDED + 'when.exit_code.not = [0, "1"]', "rules.mine.when.exit_code: .*without quotes"),
        (ENDED + 'when.state = "fail"', "rules.mine.when.state: .*`failed`"),
        (RUN + 'type = "wave_finished"\nwhen.state = "failed"', "rules.mine.when.state: "),
        (CUSTOM + RUN + 'when.env = "prod"', "rules.mine.when.env: .*when.data.env"),
        (CUSTOM + 'delegate = "x"\nagent = "clod"', "rules.mine.agent: .*claude"),
        (CUSTOM + 'delegate = "x"\nagent = "hermes"', "rules.mine.access: "),
        (CUSTOM + 'delegate = "x"\nagent = "codex"\nbudget = 1', "rules.mine.budget: "),
    ],
)
def test_a_bad_rule_is_reported_with_its_name_and_key(load, table, problem):
    with pytest.raises(WavedError, match=problem):
        load(table)


@pytest.mark.parametrize("name", ["local", "tmux", "tmux-2", "box"])
def test_a_rule_may_name_a_terminal_that_is_configured_or_can_be_introduced(load, name):
    assert load(f'{CUSTOM}{RUN}on = "{name}"\n[terminals.box]\nkind = "tmux"').settings.on == name


def test_a_condition_needs_only_one_of_the_rules_types_to_fit(load):
    rule = load(f'{RUN}type = "*_finished"\nwhen.state = ["stalled", "lost"]')
    assert rule.matches({"type": "wave_finished", "state": "stalled"})


def test_a_rule_knows_every_event_of_jobs_and_waves_and_every_field():
    emitted = {}
    for path in Path(waved.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(
                    ast.Attribute(attr="announce" | "_emit"), [ast.Constant(kind), *_], keywords
                ) if kind in TRIGGERS or kind.startswith(("job_", "wave_")):
                    emitted.setdefault(kind, set()).update(
                        each.arg for each in keywords if each.arg
                    )
    assert "cwd" in emitted["job_finished"]
    for kind, fields in emitted.items():
        assert fields <= TRIGGERS[kind], kind
