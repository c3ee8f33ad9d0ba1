"""Studies of simulated subjects: recovery, power and the search for a design."""
