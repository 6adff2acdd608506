"""The one exception that users are meant to read."""


class SaysoError(Exception):
    """A fault in the input or set-up. The message is one line and names the cause."""


def one_line(error: BaseException) -> str:
    """A library's message, fit to end one of ours."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= 300 else f"{text[:299]}…"
