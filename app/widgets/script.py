"""A user's job script: pasted, and handed back corrected."""

import streamlit as st

from ...core.jobs.sbatch import script_diff, with_options


def pasted_script(label: str, key: str) -> str:
    return st.text_area(
        f"{label}. It is read, but never run or stored.",
        height=150,
        key=key,
        placeholder="#!/bin/bash\n#SBATCH --job-name=align\n#SBATCH --time=24:00:00",
    )


def corrected_script(script: str, options: dict[str, str]) -> None:
    if not script.strip():
        return
    if not (diff := script_diff(script, options, "your script")):
        st.caption("Your script asks for this already.")
        return
    if "signal" in options and "trap" not in script:
        st.warning("Add the trap before you submit this, or the signal kills the job.", icon=":material/warning:")
    st.code(diff, language="diff")
    corrected = with_options(script, options)
    st.download_button("The corrected script", corrected, "job.sh", on_click="ignore", icon=":material/download:")
