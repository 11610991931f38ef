"""What a channel's names say about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

_COMPENSATED = re.compile(r"(?:fj)?comp[-_. ](.+)|<(.+)>", re.IGNORECASE)
_NO_MARKER = {"", "na", "none", "null", "empty", "blank", "unused"}
_TIME = re.compile(r"time(\d*|stamp|lsw|msw|\d*(s|ms|sec|seconds))|hdrt")
_BOOKKEEPING = re.compile(
    r"(event|cell)length|center|offset|width|residual|amplitude|beads?dist|mahalanobisdist|(bc)?separationdist"
    r"|hdr[a-z]{1,2}|doublet|sort(ed|classifier|enable.*|abort.*|result.*)?|drop(phase|id)|tray[xy]|saturated"
    r"|(event|cell|sample|file|row|orig|original)?(id|no|nr|num|number|index|idx)|events?|row|sample|file|batch"
    r"|originalid|unnamed\d+|(tsne|optsne|fitsne|umap|flowsom|phenograph).*"
)
# In order of preference, as keys.
LABEL_NAMES = (
    "population", "populations", "label", "labels", "celltype", "celltypes", "populationid", "populationname", "pop",
    "gate", "gates", "gating", "manual", "annotation", "class", "subset", "metacluster", "cluster", "clusters",
    "clusterid",
)  # fmt: skip
_SCATTER = re.compile(r"\b([vbu]?[fsb]sc\d*[ahw]?|[fs]s|[fs]als|scatter|light ?loss|all|extinction)\b")
_WIDTH = re.compile(r".\b(w|width|tof)$")
_METAL = re.compile(r"\(?[A-Z][a-z]?\d{2,3}(\.\d+)?\)?D[id]\b")


class Role(StrEnum):
    SIGNAL = "signal"
    SCATTER = "scatter"
    WIDTH = "pulse width"
    TIME = "time"
    BOOKKEEPING = "bookkeeping"


def name_key(name: str) -> str:
    """A name without case, spaces or punctuation, so that `HLA-DR` and `hla dr` are one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def without_compensation_prefix(name: str) -> str:
    """`Comp-FITC-A`, `FJComp-FITC-A` and `<FITC-A>` are FlowJo's names for the compensated `FITC-A`."""
    match = _COMPENSATED.fullmatch(name)
    return match[1] or match[2] if match else name


def detector_key(name: str) -> str:
    return name_key(without_compensation_prefix(name))


@dataclass(frozen=True)
class Channel:
    name: str
    marker: str | None = None
    log_amplified: bool = False
    gain: float = 1.0  # $PnG, which reading has divided out

    @property
    def label(self) -> str:
        return self.marker or without_compensation_prefix(self.name)

    @property
    def compensated(self) -> bool:
        return without_compensation_prefix(self.name) != self.name

    @property
    def metal(self) -> bool:
        return bool(_METAL.match(self.name))

    @property
    def role(self) -> Role:
        key = name_key(self.name)
        if _TIME.fullmatch(key) or _TIME.fullmatch(name_key(self.marker or "")):
            return Role.TIME
        if _BOOKKEEPING.fullmatch(key) or key in LABEL_NAMES:
            return Role.BOOKKEEPING
        name, marker = (re.sub(r"[\W_]+", " ", text.casefold()) for text in (self.name, self.marker or ""))
        if _SCATTER.search(name) or re.search(r"\b([fs]sc|scatter)\b", marker):
            return Role.SCATTER
        return Role.WIDTH if _WIDTH.search(name) else Role.SIGNAL


def real_markers(names: Sequence[str], descriptions: Sequence[str]) -> list[str | None]:
    """Each channel's marker, or None if its description is blank, a dash, its own name, or shared with others."""
    keys = [name_key(description) for description in descriptions]
    # A channel and its compensated copy share a marker by right.
    detectors = Counter(key for key, _ in set(zip(keys, map(detector_key, names), strict=True)))
    return [
        None if key in _NO_MARKER or detectors[key] > 1 or detector_key(text) == detector_key(name) else text.strip()
        for name, text, key in zip(names, descriptions, keys, strict=True)
    ]
