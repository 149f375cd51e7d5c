"""Why a job ended as it did, from rules with evidence. `rules.diagnosis_of` is the way in."""
