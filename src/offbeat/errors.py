"""What offbeat raises and warns.

Messages write an option in backticks as a Python keyword, such as `by=` or `dayfirst=True`.
The command line rewrites exactly that form as a flag.
"""

import re


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause, then the fix."""


class DataWarning(UserWarning):
    """A result stands, but something in the data casts doubt on it."""


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(message: str) -> str:
    """A message with the library's keywords as the command's flags.

    >>> as_flags("Pass `dayfirst=False`, `max_age=` or `every='day'`.")
    'Pass --no-dayfirst, --max-age or --every day.'
    """

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2].strip("'\"")
        if value in ("", "True", "False"):
            return flag_of(f"no_{name}" if value == "False" else name)
        return f"{flag_of(name)} {value if value.isalnum() else repr(value)}"

    return re.sub(r"`([a-z_]+)=([^`]*)`", flag, message)
