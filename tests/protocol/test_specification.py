import json
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support.matching import holds
from waved_protocol.schema import request_types, schema

FOLDER = Path(__file__).parents[2] / "protocol"


def test_the_schema_file_is_current():
    stored = json.loads((FOLDER / "schema.json").read_text())
    assert stored["ops"] == schema()["ops"], "run python -m waved_protocol.schema"
    for name, definition in json.loads(json.dumps(schema()["$defs"])).items():
        assert stored["$defs"][name].get("properties") == definition.get("properties"), name


def test_every_op_is_specified():
    text = "".join(page.read_text() for page in FOLDER.glob("*.md"))
    assert [op for op in request_types() if f"`{op}`" not in text] == []


def test_the_samples_are_what_a_daemon_says_and_fit_the_schema(waved):
    whole = schema()
    with waved.connect() as raw:
        for line in (FOLDER / "samples.txt").read_text().splitlines():
            if line.startswith("→"):
                request = json.loads(line[1:])
                raw.send(**request)
            elif line.startswith("←"):
                answer = raw.receive()
                assert holds(answer, json.loads(line[1:])), answer
                if "result" in answer:
                    op = whole["ops"][request["op"]]
                    Draft202012Validator(whole | op["request"]).validate(request)
                    Draft202012Validator(whole | op["result"]).validate(answer["result"])
