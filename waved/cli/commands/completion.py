"""Print a script that completes wavectl's commands and options.

eval "$(wavectl completion bash)"                        # in ~/.bashrc
wavectl completion zsh > ~/.zfunc/_wavectl               # a folder in $fpath
wavectl completion fish > ~/.config/fish/completions/wavectl.fish
"""

import argparse

from waved.cli.main import whole_parser


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    import shtab

    print(shtab.complete(whole_parser(), args.shell))
    return 0
