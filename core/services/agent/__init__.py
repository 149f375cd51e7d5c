"""The limit agent. It lets Slurm plan with predictions, and no job ends earlier than its owner asked.

An action's `arm` is `agent`, `control`, `dry run`, or `none` where there is nothing to gain. Its `state` goes from
`predicted` to `setting` (written before Slurm is called), `set` and perhaps `released`.
"""
