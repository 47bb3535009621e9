"""Keeps the bytes of arguments, variables and paths exact in a locale that is not UTF-8."""

import os
import sys


def ensure_utf8_mode() -> None:
    """Restart this process in UTF-8 mode, which is the default only from Python 3.15."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def undo_locale_coercion() -> None:
    """In the C locale, as under cron, Python sets `LC_CTYPE`, which a job would inherit."""
    if os.environ.get("LC_CTYPE") == "C.UTF-8":
        del os.environ["LC_CTYPE"]
        with open("/proc/self/environ", "rb") as original:
            for assignment in original.read().split(b"\0"):
                if assignment.startswith(b"LC_CTYPE="):
                    os.environb[b"LC_CTYPE"] = assignment.removeprefix(b"LC_CTYPE=")
