#!/bin/bash
#SBATCH --job-name=sim
#SBATCH --partition=small
#SBATCH --time=04:00:00
#SBATCH --mem=8G
#SBATCH -c 4
srun ./sim
