#!/bin/bash
# A Slurm job array. Give it the options of `cytoprop estimate`, with an --out-dir:
#
#   cytoprop fit --source gated.fcs --labels gates.wsp -o panel.cytoprop
#   sbatch estimate.sbatch --model panel.cytoprop --sheet samples.csv --out-dir results
#
# For another number of tasks:  SHARDS=50 sbatch --array=1-50 estimate.sbatch ...
# To repeat some of the tasks:  sbatch --array=3,7 estimate.sbatch ...
#
#SBATCH --job-name=cytoprop
#SBATCH --array=1-10
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --time=1:00:00
#SBATCH --output=cytoprop-%A_%a.log

# The size is stated, since Slurm does not tell a task that is submitted again how large the array was.
exec cytoprop estimate --shard "auto/${SHARDS:-10}" "$@"
