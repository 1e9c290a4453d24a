"""The two failures a user is meant to see. Their text is one line naming the place and the cause."""


class InputError(Exception):
    """Bad usage or input. A command exits with status 2."""


class Refused(Exception):
    """Sound input that cannot be acted on. A command exits with status 1."""
