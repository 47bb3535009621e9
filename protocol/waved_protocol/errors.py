"""The one error that crosses the socket."""


class WavedError(Exception):
    """A refusal with a stable `code` for programs and a `message` for people.

    The codes are listed in the protocol specification.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message
