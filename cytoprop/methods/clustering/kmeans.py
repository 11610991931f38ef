from cytoprop.solver.kmeans import k_means as k_means
