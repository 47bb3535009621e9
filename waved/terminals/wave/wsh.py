"""Calls `wsh` with a token that clients brought, and turns its failures into waved's errors.

A token can do anything in Wave and is never revoked. It stays in this object, and leaves only in
the environment of `wsh` and over Wave's own socket.
"""

import os
import shutil
from subprocess import CompletedProcess

import msgspec

from waved.terminals.program import run_program
from waved.terminals.wave.config import Seat, WaveConfig
from waved_protocol.errors import WavedError
from waved_protocol.text import printable

NEEDS_FORK = "needs a Wave with wsh sendkeys (v0.17.4+)"
NO_TOKEN = "no caller has brought a token yet; run wavectl in a block of Wave Terminal"

# Above the longest timeout of `wsh` itself, which is 30 s for the AI sidebar.
_TIMEOUT = 40.0

_FAILURES = (
    ("error extracting rpc context", "denied", "Wave's token is malformed"),
    ("error authenticating", "denied", "Wave rejects the token"),
    ("error setting up domain socket", "unavailable", "Wave is not running"),
    ("EC-TIME", "timeout", "Wave does not answer"),
    ("unknown command", "unsupported", "this wsh lacks a command"),
    ("unknown flag", "unsupported", "this wsh lacks an option"),
    ("not found", "not_found", "Wave no longer has it"),
    ("bad block parent", "not_found", "Wave no longer has it"),
)


class WshError(WavedError):
    """`said` is what `wsh` printed, for the callers that expect one failure in particular."""

    def __init__(self, command: str, said: str) -> None:
        code, meaning = next(
            ((code, meaning) for sign, code, meaning in _FAILURES if sign in said),
            ("bad_request", f"wsh {command} failed"),
        )
        super().__init__(code, f"{meaning}: {printable(said, 500)}")
        self.said = said


class Wsh:
    def __init__(self, config: WaveConfig) -> None:
        self._config = config
        self._newest: Seat | None = None
        self._proven: Seat | None = None
        self._is_fork = False

    def offer(self, seat: Seat) -> None:
        self._newest = seat

    @property
    def has_token(self) -> bool:
        return self._newest is not None

    @property
    def seat(self) -> Seat:
        if self._newest is None:
            raise WavedError("unavailable", NO_TOKEN)
        return self._newest

    async def __call__(self, *arguments: str, tab: str = "", block: str = "") -> bytes:
        """Run as if from `block` in `tab`: `wsh` believes its environment, in every build."""
        seat = self.seat
        try:
            output = await self._run_as(seat, arguments, tab, block)
        except WavedError as error:
            # These come before `wsh` has done anything. One bad token must not lock out the rest.
            if error.code not in ("denied", "unavailable") or self._proven in (None, seat):
                raise
            if self._newest is seat:
                self._newest = self._proven
            return await self._run_as(self.seat, arguments, tab, block)
        self._proven = seat
        return output

    async def json[T](self, expected: type[T], *arguments: str, block: str = "") -> T:
        output = await self(*arguments, block=block)
        try:
            empty = output.startswith(b"No blocks found")
            return msgspec.json.decode(b"[]" if empty else output, type=expected)
        except msgspec.DecodeError as error:
            message = f"the answer of wsh {arguments[0]} is not what waved knows: {error}"
            raise WavedError("unsupported", message) from None

    async def is_fork(self) -> bool:
        """Unreleased upstream has a `tab` command too, but only the fork has `sendkeys`."""
        if not self._is_fork:
            self._is_fork = not (await self._spawn(self.seat, ("sendkeys", "--help"))).returncode
        return self._is_fork

    async def require_fork(self, what: str) -> None:
        if not await self.is_fork():
            raise WavedError("unsupported", f"{what} {NEEDS_FORK}")

    async def _run_as(self, seat: Seat, arguments: tuple[str, ...], tab: str, block: str) -> bytes:
        done = await self._spawn(seat, arguments, tab, block)
        said = done.stderr.decode(errors="replace").replace(seat.token, "[token]")
        # `readfile` reports a failure in this form, and exits 0.
        if done.returncode or said.startswith("[error]"):
            reason = said.partition("Error: ")[2].partition("\n")[0] or said.strip()
            raise WshError(arguments[0], reason or f"exit code {done.returncode}")
        return done.stdout

    async def _spawn(
        self, seat: Seat, arguments: tuple[str, ...], tab: str = "", block: str = ""
    ) -> CompletedProcess[bytes]:
        name, prefix = os.path.expanduser(self._config.program), self._config.prefix
        program = shutil.which(name, path=seat.search_path) or shutil.which(name)
        if program is None:
            message = f"cannot find {name}; set `program` in the terminal's settings"
            raise WavedError("unavailable", message)
        # Minimal, because `wsh run` saves its whole environment where any token can read it.
        env = {
            "HOME": os.path.expanduser("~"),
            "PATH": seat.search_path or os.defpath,
            f"{prefix}_JWT": seat.token,
            f"{prefix}_BLOCKID": block or seat.block,
            f"{prefix}_TABID": tab or seat.tab,
            f"{prefix}_WORKSPACEID": seat.workspace,
        }
        try:
            return await run_program([os.path.abspath(program), *arguments], env, _TIMEOUT)
        except TimeoutError:
            raise WavedError("timeout", f"wsh {arguments[0]} hangs") from None
        except OSError as error:
            raise WavedError("unavailable", f"cannot run {program}: {error.strerror}") from None
