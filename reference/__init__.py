"""Slow, literal versions of the models: the tests' references and the benchmarks' baselines.

They follow the papers' equations in plain NumPy and share no code with the package.
"""
