"""Refusing a transport problem that cannot fit, before anything is read for it."""

import numpy as np

from cytoprop.errors import SolverError
from cytoprop.model.draws import points_per_class, target_points
from cytoprop.settings import ModelSettings
from cytoprop.solver.losses import choose_loss
from cytoprop.solver.memory import bytes_needed


def check_memory(
    settings: ModelSettings, class_counts: np.ndarray, target_events: int, markers: int, available: int
) -> None:
    """`class_counts` are those of all the sources together, and `available` is in bytes."""
    per_class = points_per_class(class_counts[class_counts > 0], settings.per_class)
    source, target = int(per_class.sum()), target_points(target_events, settings)
    loss = choose_loss(settings.loss, settings.reg, settings.iterations, markers, min(int(per_class.min()), target))
    needed = bytes_needed(loss, settings.solver, source, target, markers)
    if needed > available:
        sizes = f"{source:,} source events" + (f" and {target:,} target events" if target > 1 else "")
        raise SolverError(
            f"Transport with {sizes} needs {needed / 2**30:,.1f} GiB of memory, and this job has "
            f"{available / 2**30:,.1f} GiB. Lower --per-class or --target-events, or leave them at auto."
        )
