"""Open an ended delegation's conversation here, to go on with it yourself.

Starts the agent's own interactive form, in the folder or worktree where the job worked.
"""

import argparse
import os
import shlex
import signal

from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=int, metavar="ID", help="the job's number")
    parser.add_argument("--print", action="store_true", help="only print the shell command")


def run(args: argparse.Namespace) -> int:
    found = Connection().request("attach", resend=True, job=args.job)
    argv, cwd, variables = found["argv"], found["cwd"], found["set_env"]
    if args.print:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        print("cd", shlex.quote(cwd), "&&", *assignments, shlex.join(argv))
    else:
        os.chdir(cwd)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
        os.execvpe(argv[0], argv, {**os.environ, **variables, "PWD": cwd})
    return 0
