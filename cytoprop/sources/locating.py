"""Finding the file of a workspace's sample, which may have moved since."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.identity import Acquisition
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample import Sample


def open_listed(
    workspace: Path, file: Path, acquisition: Acquisition, dataset: int | None, targets: Sequence[Path] = ()
) -> Sample:
    """The file where the workspace says, else in the same folders beside the workspace, else among the targets."""
    acquisition = acquisition if acquisition.marks else Acquisition.described(acquisition.events, [file.name], {})
    for path in dict.fromkeys(_places(workspace, file, targets)):
        with suppress(InputError):
            if os.path.isfile(path) and acquisition.is_unchanged_in(sample := open_sample(path, dataset)):  # noqa: PTH113
                return sample
    if os.path.isfile(file):  # noqa: PTH113  (Path.is_file raises for a folder that may not be examined)
        open_sample(file, dataset)
        raise changed_file(workspace, file)
    raise InputError(
        f"{workspace}: its sample {file} is neither there, nor beside the workspace, nor among the targets. "
        "Put the file back, or give it as a target."
    )


def changed_file(workspace: Path, file: Path) -> InputError:
    return InputError(
        f"{file}: has other events than when it was gated in {workspace}. "
        "Put the original back, or give this file another name."
    )


def _places(workspace: Path, file: Path, targets: Sequence[Path]) -> Iterator[Path]:
    parts, folder = re.split(r"[/\\]+", str(file).lstrip("/\\")), workspace.resolve().parent
    yield folder / file
    for base in (folder, *folder.parents[:2]):
        yield from (base.joinpath(*parts[start:]) for start in range(len(parts)))
    yield from sorted(targets, key=lambda target: target.name != parts[-1])
    yield from (target.with_name(parts[-1]) for target in targets if parts[-1])
