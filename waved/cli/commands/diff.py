"""Show what a --worktree job changed, or has changed so far.

On a terminal this uses git's pager and colours. In a pipe it is a patch that `git apply` takes.
Paths count from the top of the repository.
"""

import argparse
import os

from waved.cli import git_diff
from waved.cli.options import add_json
from waved.cli.output import print_json
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--stat | --json] ID [-- PATH...]"
    parser.add_argument("job", type=int, metavar="ID", help="the job's number")
    # With `*`, argparse would settle on no paths as soon as an option follows the number.
    paths = parser.add_argument("paths", nargs="+", default=(), metavar="PATH", help="only these")
    paths.required = False
    parser.add_argument("--stat", action="store_true", help="only the files and their line counts")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    limit = None if args.json else 0
    changes = Connection().request("diff", job=args.job, patch_limit=limit, env=dict(os.environ))
    if not args.json:
        git_diff.show(
            changes["repository"], changes["base"], changes["head"], args.stat, args.paths, "."
        )
    print_json(changes)
    return 0
