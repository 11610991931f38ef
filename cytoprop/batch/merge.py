"""Joining the results in an --out-dir into one run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

from cytoprop.batch.folder import Batch, ListedTarget, Origin, ResultFolder, StoredResult
from cytoprop.errors import InputError, some_of
from cytoprop.files import same_file
from cytoprop.settings.parsing import option_name
from cytoprop.store.results import Run, SampleResult, Status


@dataclass(frozen=True)
class Merged:
    """`run` has a failed result for each missing target. `files` are the results and what they were made from."""

    run: Run
    files: tuple[Path, ...]
    warnings: tuple[str, ...]


def merge_folder(path: Path, *, previews: bool, ignored: Path | None = None) -> Merged:
    """`ignored` is an output of an earlier merge, which may lie in the folder."""
    if not path.is_dir():
        raise InputError(f"{path}: is not a folder. Give the --out-dir of estimate.")
    folder = ResultFolder(path)
    batches = list(folder.batches(strict=True).values())
    expected = {
        sample: target
        for sample, target in _expected_targets(batches).items()
        if not target.former or folder.result_path(sample).exists()
    }
    expected_files = {folder.result_path(sample): sample for sample in expected}
    batch_names, paths = {batch.name for batch in batches}, {target.path for target in expected.values()}

    results: dict[str, SampleResult] = {}
    recipes: dict[str, StoredResult] = {}
    samples_by_recipe = defaultdict(list)
    origins: dict[str, Origin] = {}
    files, warnings = [], []
    for file in sorted(path.glob("[!.]*.json")):
        try:
            stored = folder.read_result(file)
        except InputError as fault:
            if file in expected_files:
                warnings.append(str(fault))
            elif file != ignored:
                warnings.append(f"{file}: left out, since it is not a target's result.")
            continue
        files.append(file)
        (result,) = stored.results
        listed, own_file = expected.get(result.sample), folder.result_path(result.sample)
        if own_file.exists() and not same_file(file, own_file) and folder.stored(result.sample):
            continue
        if not listed and stored.origin.batch in batch_names:
            if stored.origin.target_path not in paths:  # Else it only has another name now.
                warnings.append(f"{file}: left out, since the latest run no longer lists {result.sample!r}.")
            continue
        if listed and listed.file != result.file and listed.path != stored.origin.target_path:
            warnings.append(f"{file}: left out, since {result.sample!r} is now {listed.file}, not {result.file}.")
            continue
        result = replace(result, covariates=listed.covariates) if listed else result
        recipes.setdefault(stored.origin.recipe, stored)
        samples_by_recipe[stored.origin.recipe].append(result.sample)
        results[result.sample] = result if previews else replace(result, preview=None)
        origins[result.sample] = stored.origin

    if not results:
        lacking = f"All are missing: {some_of(list(expected))}." if expected else "Give the --out-dir of estimate."
        raise InputError(f"{path}: holds no results. {lacking}")
    _refuse_mixture(path, recipes, samples_by_recipe, batches)
    if not batches:
        warnings.append(f"{folder.records} is absent, so missing targets cannot be named. Copy whole folders.")
    ((recipe, stored),) = recipes.items()
    results |= {target.sample: _lacking(target, reason) for target, reason in _outdated(expected, origins)}
    ordered = [
        results.pop(sample, _lacking(target, "missing: it has no result yet")) for sample, target in expected.items()
    ]
    run = Run(**{field.name: getattr(stored, field.name) for field in fields(Run)})
    run = replace(run, **{name: value for name, value in vars(folder.source_records(recipe)).items() if value})
    files += [Path(name) for source in run.sources for name in (source.file, source.labels)]
    files += [Path(target.path) for target in expected.values()]
    return Merged(replace(run, results=(*ordered, *results.values())), tuple(files), tuple(warnings))


def _expected_targets(batches: list[Batch]) -> dict[str, ListedTarget]:
    """The targets of every command that used the folder. A file goes by the name that the latest one gave it."""
    files: set[str] = set()
    samples: set[str] = set()
    groups = []
    for batch in batches:
        fresh = [target for target in batch.targets if target.path not in files and target.sample not in samples]
        files.update(target.path for target in fresh)
        samples.update(target.sample for target in fresh)
        groups += [fresh] if fresh else []
    # By name rather than by time, so that the rows do not depend on which job ran first.
    return {target.sample: target for group in sorted(groups, key=lambda group: group[0].sample) for target in group}


def _outdated(expected: dict[str, ListedTarget], origins: dict[str, Origin]) -> Iterator[tuple[ListedTarget, str]]:
    """The targets whose file, or that of a tube with the same gates, has been seen to change since their result."""
    digests = {sample: origin.target_sha256 for sample, origin in origins.items()}
    digests |= {sample: target.changed_to for sample, target in expected.items() if target.changed_to}
    for sample, target in expected.items():
        if not ((origin := origins.get(sample)) and origin.target_sha256):
            continue
        if digests[sample] != origin.target_sha256:
            yield target, "out of date: its file has changed"
        elif changed := [tube for tube in target.group if digests.get(tube) not in (None, *origin.group_sha256)]:
            yield target, f"out of date: it shares gates with {some_of(changed)}, which changed"


def _lacking(target: ListedTarget, cause: str) -> SampleResult:
    reason = f"{cause}. Run the estimate command again, or the shard that holds it."
    return SampleResult(target.sample, target.file, Status.FAILED, (reason,), covariates=target.covariates)


def _refuse_mixture(
    path: Path, recipes: dict[str, StoredResult], samples: dict[str, list[str]], batches: list[Batch]
) -> None:
    remedy = "Run estimate on all targets with one set of settings; results that already match are kept."
    if len(recipes) > 1:
        (first, one), (second, other) = list(recipes.items())[:2]
        raise InputError(
            f"{path}: mixes results of different settings ({_difference(one, other)}): "
            f"{some_of(samples[first])} against {some_of(samples[second])}. {remedy}"
        )
    if batches and batches[0].recipe not in recipes:
        raise InputError(f"{path}: its results are from other settings than those of the latest run. {remedy}")


def _difference(one: Run, other: Run) -> str:
    if one.version != other.version:
        return f"cytoprop {one.version} and {other.version}"
    first, second = one.settings.get("requested", {}), other.settings.get("requested", {})
    options = [
        f"{option_name(name)} {first.get(name, 'unset')} and {second.get(name, 'unset')}".replace("None", "auto")
        for name in first | second
        if first.get(name) != second.get(name)
    ]
    return ", ".join(options) or "the content of a source, its labels, the matrix or the aliases"
