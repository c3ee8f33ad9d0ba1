"""Run the benchmarks: `python -m benchmarks [--quick] [NAME ...]`."""

import argparse
from importlib import import_module
from pathlib import Path

NAMES = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    arguments = parser.parse_args()
    print("| Job | dynobs | Against | Its time | Ratio | Target | Remark |\n" + "|---" * 7 + "|")
    for name in arguments.names or NAMES:
        for result in import_module(f"benchmarks.bench_{name}").run(arguments.quick):
            verdict = "met" if result.ratio >= result.target else "missed"
            print(
                f"| {result.job} | {result.ours:.3g} s | {result.baseline_name} "
                f"| {result.baseline:.3g} s | {result.ratio:,.2f}× "
                f"| ≥ {result.target:,.4g}×, {verdict} | {result.remark} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
