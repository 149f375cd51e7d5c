"""The sacct call that exports all that jobfate uses, on every Slurm from 20.11."""

# Free text goes last, so that a stray delimiter in it can be put back.
EXPORT_FIELDS = (
    "JobID,JobIDRaw,Cluster,User,UID,Group,Account,Partition,QOS,Reservation,State,Reason,"
    "ExitCode,DerivedExitCode,Submit,Eligible,Start,End,ElapsedRaw,Suspended,Timelimit,NNodes,"
    "NCPUS,NTasks,ReqMem,ReqTRES,AllocTRES,NodeList,MaxRSS,TRESUsageInTot,TotalCPU,Flags,"
    "AdminComment,JobName"
)
# Without this list, sacct leaves out the jobs that never became eligible.
EXPORT_STATES = "BF,CA,CD,DL,F,NF,OOM,PD,PR,R,RQ,RS,RV,S,TO"
EXPORT_FLAGS = ("--allusers", "--duplicates", "--parsable2", "--noconvert")
# Unix times need no zone, and array ranges are otherwise cut at 64 characters.
EXPORT_ENVIRONMENT = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}

EXPORT_COMMAND = (
    f"{' '.join(map('='.join, EXPORT_ENVIRONMENT.items()))} sacct {' '.join(EXPORT_FLAGS)} \\\n"
    f"  --starttime=now-90days --endtime=now --state={EXPORT_STATES} \\\n"
    f"  --format={EXPORT_FIELDS} \\\n"
    "  > jobs.txt"
)
