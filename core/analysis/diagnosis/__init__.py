"""Why a job ended as it did, from rules with evidence. `rules.diagnose` is the way in."""
