"""Run the benchmarks, all of them by default: `python -m benchmarks [--real FOLDER] [PART ...]`."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import kernels, subject, survey
from benchmarks.timing import print_header, print_row

RATIOS = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
PARTS = [*RATIOS, "kernels", "subject", *survey.PARTS]


def print_ratios(names: list[str], quick: bool) -> None:
    print_header("Job", "dynobs", "Against", "Its time", "Ratio", "Target", "Remark")
    for name in names:
        for result in import_module(f"benchmarks.bench_{name}").run(quick):
            ours, theirs = (f"{seconds:.3g} s" for seconds in (result.ours, result.baseline))
            verdict = "met" if result.ratio >= result.target else "missed"
            judged = f"{result.ratio:,.2f}×", f"≥ {result.target:,.5g}×, {verdict}"
            print_row(result.job, ours, result.baseline_name, theirs, *judged, result.remark)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="fewer repeats and smaller inputs")
    parser.add_argument("--real", type=Path, help="a folder with the four real data sets")
    parser.add_argument("--model", action="append", help="survey this model alone; may repeat")
    arguments = parser.parse_args()
    if strangers := set(arguments.parts).difference(PARTS):
        parser.error(f"unknown part {min(strangers)}")
    if "real" in arguments.parts and not arguments.real:
        parser.error("the part real needs --real FOLDER")
    parts = arguments.parts or [part for part in PARTS if part != "large" or not arguments.quick]
    if ratios := [part for part in parts if part in RATIOS]:
        print_ratios(ratios, arguments.quick)
    if "kernels" in parts:
        kernels.run()
    if "subject" in parts:
        subject.run(arguments.real)
    if surveyed := [part for part in parts if part in survey.PARTS]:
        survey.run(surveyed, arguments.model, arguments.real)


if __name__ == "__main__":
    main()
