"""Jobs in warm panes, driving panes, and what an attached daemon costs while nothing happens."""

import shutil
import sys
import time

import psutil

from benchmarks.measure import Row, against, command, daemon, medians, missing, ms, over
from tests.support.tmux import PrivateTmux
from tests.support.traash.mux import REAL, PrivateMux
from tests.support.waiting import until
from waved_protocol.messages.panes import ReadPane, SendPane, WaitPane

IDLE_SECONDS = 30


def _with_integration(box, snippet):
    (box.home / ".bashrc").write_text(f'eval "$({snippet} shell-init bash)"\n')
    return box.env | {"SHELL": shutil.which("bash")}


def _type_and_wait(box, pane):
    box.client.call(SendPane(pane=pane, text="true", enter=True))
    assert box.client.call(WaitPane(pane=pane)).idle


def _idle(box, terminal):
    process = psutil.Process(box.daemon.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    share = (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS
    cost = f"{process.memory_info().rss / 1e6:.0f} MB, {share:.2%} of a core"
    return Row(f"the idle daemon, attached to {terminal}", cost)


def in_traash():
    work = "`wavectl run -- true` in a warm traa.sh pane"
    if not REAL:
        yield missing(work, "traa.sh (TRAASH_BIN)")
        return
    with daemon() as box:
        mux = PrivateMux(_with_integration(box, REAL))
        # Or traa.sh's own client would kill it in mid-run.
        wrapper = box.root / "traash"
        wrapper.write_text(f"#!/bin/sh\ntrap '' PIPE\nexec {REAL} \"$@\"\n")
        wrapper.chmod(0o700)
        mux.start(program=wrapper)
        until(lambda: any(terminal.sessions for terminal in box.client.status().terminals))
        send = command(box.env, REAL, "agent", "send", "default", "--literal", "true\n")
        wait = command(box.env, REAL, "agent", "wait", "default", "--pane", 1)
        run = command(box.env, "wavectl", "run", "--on", "traash", "--", "true")
        python = command(box.env, sys.executable, "-c", "pass")
        took = medians({"run": run, "python": python}, 100)
        theirs = medians({"": lambda: (send(), wait())}, 15)[""]
        yield over(work, took["run"], "`python -c pass`", took["python"])
        yield against(work, took["run"], "`traash agent send` + `wait`", theirs)
        ours = medians({"": lambda: _type_and_wait(box, "traash:default:1")}, 10)[""]
        typing = "typing `true` in traa.sh and waiting, the Python client"
        yield against(typing, ours, "`traash agent send` + `wait`", theirs)
        yield _idle(box, "traa.sh")
        mux.close()


def in_tmux():
    work = "one job in a warm tmux pane"
    if not shutil.which("tmux"):
        yield missing(work, "tmux")
        return
    with daemon() as box:
        tmux = PrivateTmux(box.root, _with_integration(box, "wavectl"))
        tmux.new_session("dev", "bash")
        box.configure(tmux.config())
        box.wavectl("reload", check=0)
        for way, action in {
            "`wavectl run`": lambda on: command(box.env, "wavectl", "run", "--on", on, "true"),
            "the Python client": lambda on: lambda: box.client.run(["true"], env=box.env, on=on),
        }.items():
            took = medians({on: action(on) for on in ("tmux", "local")}, 100)
            yield over(f"{work}, {way}", took["tmux"], "headless", took["local"])
        pane = "tmux:dev:0"
        took = medians(
            {
                "read": lambda: box.client.call(ReadPane(pane=pane)),
                "capture": command(box.env, *tmux.argv, "capture-pane", "-p", "-t", "%0"),
                "type": lambda: _type_and_wait(box, pane),
            },
            100,
        )
        reading = "reading a tmux pane, the Python client"
        yield against(reading, took["read"], "`tmux capture-pane`", took["capture"])
        yield Row("typing `true` in tmux and waiting, the Python client", ms(took["type"]))
        tmux.close()
