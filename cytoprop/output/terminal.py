"""Results as tables for the eye."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cytoprop.output.text import printable
from cytoprop.results import Evaluation, Run, SampleAccuracy, SampleResult, Status

_STATUS_STYLES = {Status.OK: "green", Status.CHECK: "bold yellow", Status.FAILED: "bold red"}


def print_table(title: str | Text, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` columns are aligned left, and the numbers after them right."""
    columns = [
        Column(Text(printable(heading)), justify="left" if index < text_columns else "right", overflow="fold")
        for index, heading in enumerate(header)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    console.print(Text(printable(title), "bold") if isinstance(title, str) else title)
    if table.rows:
        console.print(table)
    console.print()


def print_run(run: Run) -> None:
    nested = any(population.parent for population in run.sources[0].populations)
    header = ["Population", "% of all", "95% interval", "Events", *["% of parent"] * nested]
    for result in run.results:
        depths: dict[str | None, int] = {}
        # A rare population must not read as an absent one.
        decimals = 3 if any(each.count and each.proportion < 1e-3 for each in result.populations) else 2
        rows = []
        for population in result.populations:
            depth = depths[population.name] = depths.get(population.parent, -1) + 1
            rows.append(
                [
                    "  " * depth + population.name,
                    _percent(population.proportion, decimals),
                    _span(population.low, population.high, decimals),
                    f"{population.count:,}",
                    *[_percent(population.of_parent)] * nested,
                ]
            )
        title = Text.assemble((printable(result.sample), "bold"), "  ")
        title.append(printable(_verdict(result)), _STATUS_STYLES[result.status])
        print_table(title, header, rows)


def print_evaluation(evaluation: Evaluation) -> None:
    print_table(
        "Each sample, estimated from the others",
        ["Sample", "Status", "Error %", "In interval %"],
        (
            [sample.sample, _verdict(sample), _percent(sample.error), _percent(sample.coverage, 0)]
            for sample in evaluation.samples
        ),
        text_columns=2,
    )
    print_table(
        "Estimate minus manual gating, in % of all events",
        ["Population", "Manual", "Bias", "Limits of agreement", "In interval %"],
        (
            [
                population.name,
                _percent(population.mean_manual),
                _percent(population.bias),
                _span(population.lower_limit, population.upper_limit),
                _percent(population.coverage, 0),
            ]
            for population in evaluation.populations
        ),
    )


def _verdict(sample: SampleResult | SampleAccuracy) -> str:
    return ": ".join(filter(None, [sample.status, "; ".join(sample.flags)]))


def _percent(fraction: float | None, decimals: int = 2) -> str:
    return "" if fraction is None else f"{100 * fraction:z.{decimals}f}"


def _span(low: float, high: float, decimals: int = 2) -> str:
    return f"{_percent(low, decimals)} to {_percent(high, decimals):>{decimals + 3}}"
