"""The error that users are meant to read."""


class InputError(Exception):
    """Something the user gave cannot be used. The message is one line that names the cause."""
