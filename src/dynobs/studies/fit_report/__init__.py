"""The tables, the verdict and the report of one or more fits of the same trials."""
