"""List the configuration's rules, or try them.

  wavectl rules                            what each has done
  wavectl rules test                       what they would have done with recent events
  wavectl rules test --event '{"type": "job_finished", "duration": 400}'
  wavectl rules test NAME --seq 812 --run  run one rule's job for a stored event

`test` reads the file as it is now, and tries rules that are switched off too. Given an event, it
exits 0 only if a rule would fire.
"""

from __future__ import annotations

import argparse

from waved.cli.event_text import describe
from waved.cli.follow import Follower
from waved.cli.options import add_json, json_argument
from waved.cli.output import print_json, print_table, warn
from waved.cli.submission import queue
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COUNTS = ("fired", "debounced", "limited", "stale", "failed")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("list", "test"), default="list", help="default: list")
    add("rule", nargs="?", metavar="NAME", help="try only this rule")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--event", metavar="JSON", help="try this event; `-` reads stdin")
    source("--seq", type=int, help="try this stored event")
    source("--last", type=int, metavar="N", help="try the newest N events (default: 10000)")
    add("--run", action="store_true", help="with NAME and an event: really run the job")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    fields = {"rule": args.rule, "seq": args.seq}
    if args.event is not None:
        fields["event"] = json_argument(args.event)
        if not isinstance(fields["event"], dict):
            raise WavedError("bad_request", 'an event is an object, such as {"type": "custom"}')
    one_event = "event" in fields or args.seq is not None
    if args.action == "list":
        if one_event or args.rule or args.run or args.last:
            raise WavedError("bad_request", "a name and these options go with `wavectl rules test`")
        return _list(args.json)
    daemon = Connection(autostart=True)
    if args.run:
        if not (args.rule and one_event):
            raise WavedError("bad_request", "--run needs a rule's name, and --event or --seq")
        return _fire(daemon, fields, args.json)
    result = daemon.request("rules_test", resend=True, last=args.last, **fields)
    if args.json:
        print_json(result)
    elif one_event:
        print_table(("RULE", "VERDICT", "DETAIL"), map(_verdict_row, result["verdicts"]))
    else:
        _print_rehearsal(result)
    fires = any(verdict["outcome"] == "fires" for verdict in result["verdicts"])
    return 0 if fires or not one_event else 1


def _list(as_json: bool) -> int:
    rules = Connection().request("rules")["rules"]
    if as_json:
        print_json(rules)
    elif rules:
        print_table(("RULE", "STATE", "EVENTS", "SO FAR", "ACTION"), map(_rule_row, rules))
    else:
        warn("there are no rules; a [rules.NAME] table in the configuration adds one")
    return 0


def _rule_row(rule: dict[str, Any]) -> list[object]:
    counts = ", ".join(f"{rule[name]} {name}" for name in COUNTS if rule[name])
    action = f"{rule['action']} ({rule['problem']})" if rule["problem"] else rule["action"]
    state = "on" if rule["enabled"] else "off"
    return [rule["name"], state, " ".join(rule["types"]), counts, action]


def _verdict_row(verdict: dict[str, Any]) -> list[object]:
    name = verdict["rule"] + ("" if verdict["enabled"] else " (off)")
    return [name, verdict["outcome"].replace("_", " "), verdict["why"] or verdict["action"]]


def _print_rehearsal(result: dict[str, Any]) -> None:
    rows = [
        [verdict["event"]["seq"], *_verdict_row(verdict)[:2], _summary(verdict["event"])]
        for verdict in result["verdicts"]
    ]
    print_table(("SEQ", "RULE", "VERDICT", "EVENT"), rows)
    if not rows:
        warn(
            f"nothing matches among the last {result['examined']} events; --seq or --event says why"
        )


def _summary(event: dict[str, Any]) -> str:
    return f"{event['type']} {describe(event)}"


def _fire(daemon: Connection, fields: dict[str, Any], as_json: bool) -> int:
    job = queue(daemon, "rules_fire", fields | {"key": wire.new_key()}, foreground=True)
    job = Follower(daemon, job["id"], stdout=2 if as_json else 1).follow_or_cancel()
    if as_json:
        print_json(job)
    if job["state"] == "succeeded":
        return 0
    warn(f"job {job['id']} {job['state'].replace('_', ' ')}: {job['reason']}")
    return 1
