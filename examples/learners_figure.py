"""Draw the README's figure from the demo's fits.

dynobs demo && python examples/learners_figure.py dynobs-demo docs/images/learners.png
"""

import sys
from pathlib import Path

import dynobs
from dynobs.report import figures, style

folder, image = map(Path, sys.argv[1:])
titles = {
    "bayesian-learner": "A model with memory fits",
    "instantaneous-learner": "A model without memory misses the lag",
}
figure, axes = style.subplots(1, 2, width=9, height=3.4, sharey=True)
for ax, (name, title) in zip(axes, titles.items(), strict=True):
    figures.plot_predictive(dynobs.load(folder / "fits" / f"{name}.nc"), "weight", ax=ax)
    ax.set_title(title, loc="left", fontsize=11)
    ax.set_xlabel("visual noise (SD of the dots, in degrees)")
figure.savefig(image, dpi=100)
