"""What offbeat raises and warns.

Messages write an option in backticks as a Python keyword, such as `by=` or `dayfirst=True`.
The command line rewrites exactly that form as a flag.
"""


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause, then the fix."""


class DataWarning(UserWarning):
    """A result stands, but something in the data casts doubt on it."""
