"""The one exception that users are meant to read."""


class SaysoError(Exception):
    """A fault in the input or set-up. The message is one line and names the cause."""
