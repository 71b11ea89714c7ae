"""The `thinking` setting of a model."""

from .._util.errors import InputError

Thinking = bool | int | str | None
_UNLIMITED = 8192  # tokens, after which a thought is taken to have no end


def thinking_of(setting: Thinking) -> bool | int | None:
    """False for off, True for on, a budget of tokens, or None if it is not set."""
    if setting in ("off", "on"):
        return setting == "on"
    if setting is not None and (not isinstance(setting, int) or setting < 0):
        raise InputError(f"thinking is off, on, or a whole number of tokens, not {setting!r}.")
    return False if setting == 0 else setting


def thinking_tokens(thinking: bool | int | None) -> int:
    """The most tokens that a thought may take. They come on top of a call's `max_tokens`."""
    return _UNLIMITED if thinking is True else int(thinking or 0)
