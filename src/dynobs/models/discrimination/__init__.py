"""Two-choice discrimination under switching contexts (Charlton et al. 2023)."""
