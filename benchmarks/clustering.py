"""`cytoprop cluster` against k-means, a Gaussian mixture, kNN spectral clustering and FlowSOM.

    python benchmarks/clustering.py studies FOLDER... [--seeds 1] [--methods NAME,...]
    python benchmarks/clustering.py million
    python benchmarks/clustering.py claims

A FOLDER holds NAME.fcs and NAME.labels.csv for each sample. `million` times a simulated file, and `claims` checks the
self-transport paper on Gaussian mixtures. FlowSOM (`pip install flowsom`) has many dependencies, so it may live in
another environment: name its interpreter with --flowsom-python. Prints Markdown tables.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from scaling import run
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from cytoprop.clustering.boundaries import Boundaries, settle
from cytoprop.clustering.clusters import BOUNDARY_EVENTS, PLAN_EVENTS, boundary_rows, find_clusters
from cytoprop.clustering.scaling import Tails, Units
from cytoprop.clustering.mixture import fit_mixture
from cytoprop.clustering.options import ClusterSettings
from cytoprop.clustering.spectrum import Spectrum, information_criterion
from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.runtime import one_thread
from cytoprop.settings import PanelSettings, Penalty
from cytoprop.simulation.fcs import write_fcs
from cytoprop.simulation.mixtures import Mixture
from cytoprop.solver.self_transport.epsilon import degree_epsilon, theory_epsilon
from cytoprop.solver.self_transport.quadratic import solve_quadratic
from cytoprop.sources.reading import read_gating
from cytoprop.workflows.cluster import own_units

MOST_CLUSTERS = 20
BALANCED, UNBALANCED = (0.25,) * 4, (0.6, 0.25, 0.1, 0.04, 0.01)

# One process serves every sample, since the first fit spends seconds compiling. That fit is not timed.
FLOWSOM = """
import sys, time, numpy
from flowsom.models import FlowSOMEstimator
FlowSOMEstimator(n_clusters=2, seed=0).fit_predict(numpy.random.rand(200, 3))
for request in sys.stdin:
    clusters, seed, path = request.rstrip().split(" ", 2)
    values = numpy.load(path)
    numpy.random.seed(int(seed))
    start = time.process_time()
    labels = FlowSOMEstimator(n_clusters=int(clusters), seed=int(seed)).fit_predict(values)
    seconds = time.process_time() - start
    numpy.save(path, labels)
    print(seconds, flush=True)
"""


@dataclass(frozen=True)
class Case:
    """Every method gets the same compensated and transformed values, with scatter in the stains' units."""

    values: np.ndarray
    own_units: np.ndarray
    levelled: np.ndarray
    truth: np.ndarray
    seed: int

    @classmethod
    def of(cls, values: np.ndarray, own: np.ndarray, truth: np.ndarray, seed: int) -> "Case":
        return cls(values, own, Units.fit(values, own).apply(values), truth, seed)

    @property
    def gated(self) -> int:
        return len(np.unique(self.truth))

    def draw(self, values: np.ndarray) -> np.ndarray:
        """As many events as our plan has. A mixture's BIC splits real populations ever finer when given more."""
        return values[np.random.default_rng(self.seed).permutation(len(values))[:PLAN_EVENTS]]


Method = Callable[[Case], tuple[np.ndarray, float]]


def timed(method: Callable[[Case], np.ndarray]) -> Method:
    def measure(case: Case) -> tuple[np.ndarray, float]:
        start = time.process_time()
        return method(case), time.process_time() - start

    return measure


def ours(case: Case, given: bool = False, **options: object) -> np.ndarray:
    settings = ClusterSettings(clusters=case.gated if given else None, seed=case.seed, **options)
    rows = boundary_rows(len(case.values), case.seed)
    return find_clusters(case.values[rows], case.own_units, settings).label(case.values)


def k_means(case: Case, given: bool = False) -> np.ndarray:
    drawn = case.draw(case.levelled)
    counts = [case.gated] if given else range(2, MOST_CLUSTERS + 1)
    fits = [KMeans(count, n_init=3, random_state=case.seed).fit(drawn) for count in counts]
    distances = cdist(drawn, drawn)
    best = max(fits, key=lambda fit: silhouette_score(distances, fit.labels_, metric="precomputed"))
    return best.predict(case.levelled)


def gaussian_mixture(case: Case) -> np.ndarray:
    drawn = case.draw(case.levelled)
    fits = [GaussianMixture(count, random_state=case.seed).fit(drawn) for count in range(1, MOST_CLUSTERS + 1)]
    return min(fits, key=lambda fit: fit.bic(drawn)).predict(case.levelled)


def neighbour_spectrum(points: np.ndarray) -> Spectrum:
    graph = sparse.csr_array(kneighbors_graph(points, 20))
    graph = graph + graph.T
    scaling = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    return Spectrum.of(scaling @ graph @ scaling, MOST_CLUSTERS + 1)


def neighbour_cut(points: np.ndarray, seed: int) -> np.ndarray:
    """Spectral clustering of the 20-nearest-neighbour graph, with our rule for the number of parts."""
    spectrum, rng = neighbour_spectrum(points), np.random.default_rng(seed)
    cuts = [spectrum.cut(count, rng) for count in spectrum.shortlist(MOST_CLUSTERS)]
    return min(cuts, key=partial(information_criterion, points))


def knn_spectral(case: Case) -> np.ndarray:
    drawn = case.draw(case.levelled)
    return KNeighborsClassifier(15).fit(drawn, neighbour_cut(drawn, case.seed)).predict(case.levelled)


def knn_in_place_of_the_plan(case: Case) -> np.ndarray:
    units = Units.fit(case.values, case.own_units)
    points = Tails.fit(case.levelled, units.typical_range).apply(case.levelled)
    drawn = case.draw(points)
    return settle(points[:BOUNDARY_EVENTS], Boundaries.fit(drawn, neighbour_cut(drawn, case.seed)), None).predict(
        points
    )


@cache
def flowsom_process(python: str) -> subprocess.Popen[str]:
    return subprocess.Popen([python, "-c", FLOWSOM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def flowsom(python: str, case: Case) -> tuple[np.ndarray, float]:
    process = flowsom_process(python)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "values.npy"
        np.save(path, np.ascontiguousarray(case.levelled))
        print(case.gated, case.seed, path, file=process.stdin, flush=True)
        seconds = float(process.stdout.readline())
        return np.load(path), seconds


def methods(flowsom_python: str, chosen: Sequence[str] | None) -> dict[str, Method]:
    every: dict[str, Method] = {
        "cytoprop": timed(ours),
        "cytoprop entropic": timed(partial(ours, penalty=Penalty.ENTROPIC)),
        "cytoprop theory": timed(partial(ours, epsilon="theory")),
        "cytoprop mixture": timed(partial(ours, mixture=True)),
        "cytoprop on a kNN graph": timed(knn_in_place_of_the_plan),
        "kNN spectral": timed(knn_spectral),
        "Gaussian mixture": timed(gaussian_mixture),
        "k-means": timed(k_means),
        "cytoprop given K": timed(partial(ours, given=True)),
        "k-means given K": timed(partial(k_means, given=True)),
        "FlowSOM given K": partial(flowsom, flowsom_python),
    }
    if unknown := set(chosen or ()) - set(every):
        sys.exit(f"Unknown --methods {', '.join(unknown)}. Choose from: {', '.join(every)}")
    found = {name: every[name] for name in chosen or every}
    probe = [flowsom_python, "-c", "import flowsom"]
    if "FlowSOM given K" in found and subprocess.run(probe, capture_output=True).returncode:
        print(f"FlowSOM is left out: {flowsom_python} cannot import flowsom. See --flowsom-python.\n")
        del found["FlowSOM given K"]
    return found


def proportion_error(truth: np.ndarray, labels: np.ndarray) -> float:
    """Total variation, after matching clusters to populations one to one by their overlap."""
    overlap = contingency_matrix(truth, labels) / len(truth)
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    return 1 - np.minimum(overlap.sum(axis=1)[rows], overlap.sum(axis=0)[columns]).sum()


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def compare(title: str, cases: list[list[Case]], chosen: dict[str, Method]) -> None:
    """`cases` has a list of samples for each seed. CPU ratios are to the first method."""

    def score(method: Method, case: Case) -> tuple[float, ...]:
        labels, seconds = method(case)
        index = adjusted_rand_score(case.truth, labels)
        return index, proportion_error(case.truth, labels), len(np.unique(labels)), seconds

    def rows() -> Iterable[list[str]]:
        first = None
        for name, method in chosen.items():
            scores = np.array([[score(method, case) for case in samples] for samples in cases])
            index, error, count, seconds = scores.mean(axis=(0, 1))
            first = first or seconds
            by_seed = " ".join(f"{each:.3f}" for each in scores[..., 0].mean(axis=1))
            figures = (
                f"{index:.3f} {scores[..., 0].min():.2f} {error:.3f} {count:.1f} {seconds:.2f} {seconds / first:.1f}"
            )
            yield [name, *figures.split(), by_seed]

    print_table(title, ["Method", "ARI", "Worst", "Proportion error", "K", "CPU s", "CPU ratio", "ARI by seed"], rows())


def read_case(path: Path, seed: int) -> Case:
    sample = open_sample(path)
    panel = choose_panel(sample, PanelSettings())
    values, rows = panel.events(sample).finite(np.arange(sample.event_count))
    truth = read_gating(path.with_suffix(".labels.csv"), sample).classes[rows]
    return Case.of(values.astype(float), own_units(panel), truth, seed)


def simulate_million(markers: int) -> tuple[np.ndarray, np.ndarray]:
    counts = np.random.default_rng(0).multinomial(1_000_000, np.arange(12, 0, -1) / 78)
    return Mixture.random(12, markers, spread=0.08).draw(counts, np.random.default_rng(0))


def write_million(path: Path, markers: int) -> None:
    """As raw fluorescence, so that the command has to transform it."""
    write_fcs(path, 150 * np.sinh(7 * simulate_million(markers)[0] - 1), [f"CD{number}" for number in range(markers)])


def million(chosen: dict[str, Method]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        outputs = ["-o", folder / "out.json", "--labels-out", folder / "labels.csv", "--report", folder / "report.html"]
        for markers in (12, 40):
            # In a process of its own, since a child's peak memory starts from its parent's.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(write_million, (folder / "million.fcs", markers))
            cost = run("", [sys.executable, "-m", "cytoprop", "cluster", folder / "million.fcs", "--quiet", *outputs])
            rows.append([str(markers), f"{cost.cpu:.1f}", f"{cost.peak_mib:.0f}"])
    print_table("The whole command on a million events", ["Markers", "CPU s", "Peak MiB"], rows)
    values, truth = simulate_million(12)
    compare("A million events of 12 markers, in memory", [[Case.of(values, np.zeros(12, bool), truth, 0)]], chosen)


def round_mixture(shares: Sequence[float], apart: float, seed: int, markers: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """A thousand events of unit spread, from Gaussians whose means are `apart` from each other."""
    classes = np.repeat(np.arange(len(shares)), np.rint(1000 * np.array(shares)).astype(int))
    noise = np.random.default_rng(seed).normal(size=(len(classes), markers))
    return np.eye(markers)[classes] * apart / np.sqrt(2) + noise, classes


def check_claims(points: np.ndarray, classes: np.ndarray) -> dict[str, float]:
    """The bare method of the paper, with its ε from the true classes, and K given unless it is the question."""
    count, rng = classes.max() + 1, np.random.default_rng(0)
    plan = solve_quadratic(points, theory_epsilon(points, classes, Penalty.QUADRATIC)).matrix
    spectrum = Spectrum.of(plan, MOST_CLUSTERS + 1)
    by_degree = Spectrum.of(solve_quadratic(points, degree_epsilon(points, Penalty.QUADRATIC)).matrix, count)
    same = classes[:, None] == classes
    block = (same ^ np.eye(len(points), dtype=bool)) / (same.sum(axis=1) - 1)
    sigma = np.sqrt(np.mean([points[classes == label].var(axis=0).mean() for label in classes]))
    dense, cut = plan.toarray(), by_degree.cut(count, rng)
    agreement = partial(adjusted_rand_score, classes)
    return {
        "ARI at the paper's ε": agreement(spectrum.cut(count, rng)),
        "ARI at the degree rule's ε": agreement(cut),
        "ARI of kNN spectral": agreement(neighbour_spectrum(points).cut(count, rng)),
        "ARI of k-means": agreement(KMeans(count, n_init=10, random_state=0).fit_predict(points)),
        "ARI of EM from the plan": agreement(fit_mixture(points, cut).predict(points)),
        "ARI of EM from k-means": agreement(GaussianMixture(count, random_state=0).fit_predict(points)),
        "Largest gap is at K": np.argmin(np.diff(spectrum.values)) + 1 == count,
        "Eigenvalue K + 1": spectrum.values[count],
        "Mass between clusters": dense[~same].sum() / len(points),
        "Relative distance from the block plan": np.linalg.norm(dense - block) / np.linalg.norm(block),
        "σ from the cost, over the true σ": np.sqrt(np.mean(dense * cdist(points, points, "sqeuclidean")) * len(points))
        / (np.sqrt(2 * points.shape[1]) * sigma),
    }


def uneven_noise(seed: int) -> tuple[np.ndarray, np.ndarray]:
    points, classes = round_mixture(BALANCED, 0, seed, markers=200)
    spreads = np.random.default_rng(seed).uniform(0.3, 2, (len(points), 1))
    return np.eye(200)[classes] * 7 / np.sqrt(2) + spreads * points, classes


def claims() -> None:
    mixtures = {
        "Balanced, 5σ": partial(round_mixture, BALANCED, 5),
        "Balanced, 8σ": partial(round_mixture, BALANCED, 8),
        "Unbalanced, 8σ": partial(round_mixture, UNBALANCED, 8),
        "Uneven noise": uneven_noise,
    }
    results = [[check_claims(*draw(seed)) for seed in range(8)] for draw in mixtures.values()]
    rows = ([name, *(f"{np.mean([each[name] for each in draws]):.3f}" for draws in results)] for name in results[0][0])
    print_table("Means of 8 draws", ["", *mixtures], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["studies", "million", "claims"])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--methods", type=lambda names: names.split(","))
    parser.add_argument("--flowsom-python", default=sys.executable)
    options = parser.parse_args()
    if options.part == "studies" and not (options.folders and all(any(each.glob("*.fcs")) for each in options.folders)):
        parser.error("studies needs folders of FCS files and their labels")
    with one_thread():
        if options.part == "claims":
            claims()
            return
        chosen = methods(options.flowsom_python, options.methods)
        if options.part == "million":
            million(chosen)
        for folder in options.folders:
            paths = sorted(folder.glob("*.fcs"))
            compare(folder.name, [[read_case(path, seed) for path in paths] for seed in range(options.seeds)], chosen)


if __name__ == "__main__":
    main()
