"""Static causal inference (Körding et al. 2007), where both measurements are hidden."""
