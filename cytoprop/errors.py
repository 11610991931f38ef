"""Errors whose message is meant for the user: it names the file or option, the cause and what to do."""

import os
import traceback
from collections.abc import Sequence

# In the environment, so that worker processes have it too.
DEBUG_VARIABLE = "CYTOPROP_DEBUG"


class CytopropError(Exception):
    """Base of every error that is shown without a traceback."""


class InputError(CytopropError):
    """A file cannot be read, written or used. Exit status 1."""


class OutputError(InputError):
    """An output cannot be written, or would replace something that must stay."""


class UsageError(CytopropError):
    """An option has an impossible value, or options contradict each other. Exit status 2."""


class SolverError(CytopropError):
    """A numerical problem cannot be solved as posed. Exit status 1."""


def some_of(names: Sequence[str], shown: int = 10) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest:,} more" if rest > 0 else "")


def failure_reason(fault: Exception) -> str:
    """What to tell the user of any fault, even one of ours."""
    if os.environ.get(DEBUG_VARIABLE):
        traceback.print_exception(fault)
    if isinstance(fault, CytopropError):
        return str(fault)
    if isinstance(fault, OSError) and fault.strerror:
        return f"{fault.filename or 'The system'}: {fault.strerror}."
    if isinstance(fault, MemoryError):
        return "out of memory. Use fewer --jobs or events, or ask for more memory."
    return (
        f"unexpected {type(fault).__name__}: {fault}. Please report this fault of cytoprop, with the traceback that "
        "--debug prints."
    )
