#!/bin/sh
# jobfate's PrologSlurmctld. Backfill cuts the limit of a job that has a TimeMin; this gives it back.
# It always exits with 0, since anything else would requeue the job.
PATH=@PATH@:/usr/bin:/bin
@SLURM_CONF@

job=$SLURM_JOB_ID
[ -n "$SLURM_ARRAY_TASK_ID" ] && job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

restore() {
    row=$(squeue --noheader --states=all --jobs="$job" --Format='TimeLimit:|,RestartCnt:|,admin_comment:') || return 1
    limit=${row%%|*} row=${row#*|}
    restarts=${row%%|*} comment=${row#*|}
    case $comment in *jobfate:orig=[0-9]*) ;; *) return 0 ;; esac
    asked=${comment##*jobfate:orig=}
    asked=${asked%%[!0-9]*}
    minutes=$(echo "$limit" | awk -F'[-:]' '{print NF < 2 ? -1 : $(NF-1) + (NF > 2) * 60 * $(NF-2) + (NF > 3) * 1440 * $1}')
    comment=$(printf '%s\n' "$comment" | sed "s/jobfate:orig=[0-9]*\(,restored=[0-9]*\)*/jobfate:orig=$asked,restored=$restarts/")
    # A limit that its owner has raised stays.
    if [ "$minutes" -ge 0 ] && [ "$minutes" -lt "$asked" ]; then set -- "TimeLimit=$asked"; else set --; fi
    scontrol update "JobId=$job" "$@" "AdminComment=$comment"
}

restore || { sleep 1 && restore; } || { sleep 5 && restore; }
exit 0
