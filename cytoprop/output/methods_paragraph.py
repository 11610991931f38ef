"""How a run's samples were gated, in the words of a paper's methods."""

from collections import Counter
from collections.abc import Iterator

from cytoprop.errors import some_of
from cytoprop.store.results import Run, SampleResult, Status


def methods_paragraph(run: Run) -> str:
    counted = [result for result in run.results if result.populations]
    sentences = (*_gating(run, counted), *_cleaning(run, counted), *_review(run, counted), *_assay(run, counted))
    return " ".join(sentences) if counted else ""


def _gating(run: Run, counted: list[SampleResult]) -> Iterator[str]:
    settings, versions = run.settings, ", ".join(f"{name} {version}" for name, version in run.method.items())
    yield (
        f"Population frequencies of {_some(len(counted), 'sample')} were estimated with cytoprop {run.version}"
        f"{f' (methods: {versions})' * bool(versions)} from {_some(len(run.sources), 'gated sample')}."
    )
    if settings.get("compensation", {}).get("applied"):
        yield f"Values were compensated, the first source's from {settings['compensation']['reason']}."
    if rescaled := sum(bool(result.rescaled_spillover) for result in counted):
        yield f"In {_some(rescaled, 'sample')} the spillover matrix was rescaled to changed detector gains."
    gaps = [
        [abs(each.proportion - each.unmoved) for each in result.populations if each.unmoved is not None]
        for result in counted
    ]
    if not settings.get("refine", True):
        yield f"Proportions are the population weights that minimise the {settings['loss']} optimal-transport loss."
    elif not any(gaps):
        yield "Each sample was aligned to the gated ones, and its events were classified by their labels."
    elif not any(each.gate_state == "proposed" for result in counted for each in result.populations):
        yield "Every sample was counted in gates that a person had drawn, corrected or accepted for it."
    elif moved := sum(max(each) > 1e-9 for each in gaps):
        yield (
            f"Gates were placed for each sample. Against the first source's, they changed counts in "
            f"{_some(moved, 'sample')}, by at most {100 * max(map(max, gaps)):.1f} points of all events."
        )
    else:
        yield "The drawn gates gave the same counts as they did unmoved."
    if fixed := settings.get("fixed_markers"):
        yield f"No drift was corrected along {'any marker' if [*fixed] == ['all'] else ', '.join(fixed)}."
    if column := settings.get("share_gates"):
        yield f"Tubes of the same {column} had the same gates."


def _cleaning(run: Run, counted: list[SampleResult]) -> Iterator[str]:
    lost = [
        each.unstable_events / (each.unstable_events + (each.events or 0)) for each in counted if each.unstable_events
    ]
    if lost:
        yield (
            f"Unstable stretches of the acquisition were removed from {_some(len(lost), 'sample')} (at most "
            f"{max(lost):.1%} of events)."
        )
    elif run.settings.get("clean"):
        yield "Acquisitions were checked for unstable stretches, and no events were removed."


def _review(run: Run, counted: list[SampleResult]) -> Iterator[str]:
    states = Counter(each.gate_state for result in counted for each in result.populations)
    if states["corrected"] or states["accepted"]:
        corrected = sum(any(each.gate_state == "corrected" for each in result.populations) for result in counted)
        yield (
            f"A person corrected {_some(states['corrected'], 'gate')} in {_some(corrected, 'sample')} and accepted "
            f"{states['accepted']:,} as proposed; {states['proposed']:,} were not reviewed."
        )
    if excluded := [f"{each.sample} ({each.flags[0]})" for each in run.results if each.status is Status.EXCLUDED]:
        yield f"Excluded on review: {some_of(excluded)}."
    if flagged := sum(result.status is Status.CHECK for result in counted):
        yield f"The software flagged {_some(flagged, 'sample')} for a look."


def _assay(run: Run, counted: list[SampleResult]) -> Iterator[str]:
    settings = run.settings
    if markers := dict.fromkeys(each.marker for result in counted for each in result.controlled):
        tail = 100 * settings.get("control_tail", 0.001)
        yield f"Thresholds of {', '.join(markers)} were set to leave {tail:g}% of the parent positive in the controls."
    if background := settings.get("background"):
        yield (
            f"Net frequencies are less that of the tube with {background}, with Newcombe's interval; responders were "
            "called by Fisher's one-sided exact test with Holm's correction."
        )
    if absolute := settings.get("absolute"):
        basis = "the acquired volume" if absolute.casefold() == "volume" else f"the beads in the gate {absolute}"
        yield f"Absolute counts are from {basis}."


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
