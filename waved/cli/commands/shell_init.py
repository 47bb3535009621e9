"""Print the snippet that makes a shell report its commands, exit codes and folder.

  ~/.bashrc                    eval "$(wavectl shell-init bash)"
  ~/.zshrc                     eval "$(wavectl shell-init zsh)"
  ~/.config/fish/config.fish   wavectl shell-init fish | source

It works in every terminal, and stands in for traa.sh's own snippet where both are loaded.
"""

import argparse
import os
import sys

SNIPPETS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "shell")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    with open(os.path.join(SNIPPETS, f"init.{args.shell}"), encoding="utf-8") as snippet:
        sys.stdout.write(snippet.read())
    return 0
