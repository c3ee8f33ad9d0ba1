"""Model criticism: whether a fitted model describes the responses, and what would mend it."""
