"""The headline figures of some jobs."""

from ....core.jobs.outcomes import OUTCOME_LABELS
from ....core.jobs.units import known, say_amount, say_count, say_duration, say_share
from ....core.services.usage.overview import Summary


def headline(whole: Summary) -> str:
    use, sentences = whole.utilization, [f"{say_count(whole.jobs, 'job')}."]
    if known(whole.success_rate):
        sentences.append(f"Of those that ran and ended, {say_share(whole.success_rate, 1)} completed.")
    if known(use.share):
        sentences.append(f"They held {say_share(use.share, 1)} of {say_amount(use.capacity)} CPUs ({use.source}).")
    return " ".join(sentences)


def summary_rows(whole: Summary) -> list[tuple[str, str]]:
    use = whole.utilization
    against = f" of {say_amount(use.capacity)} CPUs ({use.source})" if known(use.share) else ""
    return [
        ("Jobs", f"{whole.jobs:,}"),
        *((f"  {OUTCOME_LABELS[name]}", f"{count:,}") for name, count in whole.outcomes.items() if count),
        ("Success rate", f"{say_share(whole.success_rate, 1)} (of the jobs that started and have ended)"),
        ("CPU hours", say_amount(whole.cpu_hours)),
        ("  on jobs that did not complete", say_amount(whole.lost_cpu_hours)),
        ("Utilization", say_share(use.share, 1) + against),
        ("Median wait", say_duration(whole.median_wait_s)),
    ]
