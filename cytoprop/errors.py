"""Errors whose message is meant for the user: it names the file or option, the cause and what to do."""


class CytopropError(Exception):
    """Base of every error that is shown without a traceback."""


class InputError(CytopropError):
    """A file cannot be read, written or used. Exit status 1."""


class UsageError(CytopropError):
    """An option has an impossible value, or options contradict each other. Exit status 2."""


class SolverError(CytopropError):
    """A numerical problem cannot be solved as posed. Exit status 1."""
