"""Telling the kinds of control apart by what people call them."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from cytoprop.formats.channels import name_key
from cytoprop.stats.question import CountedSample

_UNSTIMULATED = r"un(stim|treated).*|(no|non)stim.*|resting|medi(a|um)|vehicle|dmso|pbs|mock"
_CONTROL = (
    rf"{_UNSTIMULATED}|controls?|ctrl|ctl|healthy.*|hc|un(infected|vaccinated).*|baseline|before|pre|sham|placebo|wt"
    r"|wildtype|none|neg(ative)?"
)
_UNSTAINED = r"fm[ox].*|.*fmo|iso(type)?|unstained"


def is_control_group(group: str) -> bool:
    return _says(_CONTROL, group) or group.endswith("-")


def called_unstained(*texts: str) -> bool:
    return _says(_UNSTAINED, *texts)


def lacking_a_stain(samples: Sequence[CountedSample], by: str) -> set[str]:
    """Of the declared controls. One that is called unstimulated, or whose whole group is declared, has them all."""
    ordinary = {each.covariates.get(by) for each in samples if each.counts and not each.negative_for}

    def lacks(sample: CountedSample) -> bool:
        texts = sample.name, PureWindowsPath(sample.file).stem, *sample.covariates.values()
        return called_unstained(*texts) or (sample.covariates.get(by) in ordinary and not _says(_UNSTIMULATED, *texts))

    return {each.name for each in samples if each.negative_for and lacks(each)}


def _says(pattern: str, *texts: str) -> bool:
    words = (word for text in texts for word in (name_key(text), *re.findall(r"[a-z]+", text.casefold())))
    return any(re.fullmatch(pattern, word) for word in words)
