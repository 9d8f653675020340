"""The errors that Tamperlens raises on purpose."""


class TamperlensError(Exception):
    """Bad input. The message names the cause, in words fit to show to a user."""


class UsageError(TamperlensError):
    """A wrong call rather than a bad file: an unknown model, an unsupported rate, a missing extra."""
