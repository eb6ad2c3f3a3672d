"""The errors that are meant for users to read."""


class InputError(ValueError):
    """The input cannot be used. The message says why, in words fit to show as they are."""


class PoorFitError(InputError):
    """The atlas does not fit the input, so any names would be wrong."""
