import numpy as np

from cytoprop.methods.clustering.naming import name_clusters


def names(levels, markers, scatter=(), spread=0.2):
    labels = np.repeat(np.arange(len(levels)), 300)
    values = np.random.default_rng(0).normal(np.array(levels, float)[labels], spread)
    return name_clusters(values, labels, markers, np.isin(markers, scatter))


def test_names_give_the_signs_that_tell_clusters_apart():
    found = names([[4, 4, 0, 4], [4, 4, 4, 4], [4, 0, 0, 4], [0, 0, 4, 4]], ["CD3", "CD4", "CD45RA", "CD45"])
    assert [set(name.split()) for name in found] == [
        {"CD3+", "CD4+", "CD45RA-"},
        {"CD3+", "CD4+", "CD45RA+"},
        {"CD3+", "CD4-", "CD45RA-"},
        {"CD3-", "CD4-", "CD45RA+"},
    ]
    assert all(name.split()[0].endswith("+") for name in found)


def test_a_marker_that_only_mirrors_another_is_the_last_choice():
    levels = [[4, 0, 4, 4], [4, 0, 0, 4], [4, 0, 0, 0], [0, 4, 4, 4], [0, 4, 0, 0]]
    assert set(names(levels, ["CD4", "CD8", "CD45RA", "CCR7"])[2].split()) == {"CD4+", "CD45RA-", "CCR7-"}


def test_scatter_is_high_or_low_and_comes_last():
    assert names([[9, 4], [1, 0]], ["FSC", "CD3"], scatter=["FSC"]) == ["CD3+ FSC(hi)", "CD3- FSC(lo)"]


def test_clusters_of_one_sign_are_told_apart_by_level():
    assert names([[0], [5], [7]], ["CD56"]) == ["CD56-", "CD56+(lo)", "CD56+(hi)"]
    assert names([[0], [1], [7]], ["CD56"]) == ["CD56-(lo)", "CD56-(hi)", "CD56+"]


def test_names_differ_even_if_the_clusters_do_not():
    assert len(set(names([[1, 1]] * 5, ["a", "b"], spread=0))) == 5


def test_one_cluster_has_no_signs():
    assert names([[3, 0]], ["a", "b"]) == ["All events"]


def test_every_subset_of_a_lineage_leads_with_its_marker():
    # Graded markers divide the sample more evenly than CD8 does, and are enough to tell the clusters apart.
    graded = [[0, 0, 0], [3, 0, 3], [0, 3, 3], [3, 3, 0], [3, 3, 3], [0, 0, 3], [3, 0, 0], [0, 3, 0]]
    levels = [[*row, 5 * (cluster in (1, 3, 4))] for cluster, row in enumerate(graded)]
    found = names(levels, ["CD127", "CD69", "PD1", "CD8"], spread=[0.9, 0.9, 0.9, 0.3])
    assert [name.startswith("CD8+") for name in found] == [level[-1] > 0 for level in levels]
