"""`selftest` and `bench kernels` on the standard library, for a checkout with nothing built."""

import argparse
import json
import logging
import sys

from airflow_provider_cuzk import selftest
from airflow_provider_cuzk.bench import kernels
from airflow_provider_cuzk.errors import CuzkError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m airflow_provider_cuzk",
        description="The package is not installed here, so only these two commands work.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    test, bench = commands.add_parser("selftest"), commands.add_parser("bench")
    test.add_argument("--log-size", type=int, choices=range(4, 28), metavar="4..27")
    test.set_defaults(log_size=selftest.DEFAULT_LOG_SIZE)
    bench.add_argument("what", choices=["kernels"])
    for flag, default in ("--smallest", kernels.SMALLEST), ("--largest", kernels.LARGEST):
        bench.add_argument(flag, type=int, choices=range(6, 28), metavar="6..27", default=default)
    bench.add_argument("--rounds", type=int, choices=range(1, 100), metavar="N", default=3)
    bench.add_argument("--shape", choices=list(kernels.SHAPES), default="porep")
    for each in test, bench:
        each.add_argument("--backend", choices=["cuda"], default="cuda")
        each.add_argument("--json", action="store_true")
    return parser


def main() -> None:
    given = _parser().parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        if given.command == "selftest":
            report = selftest.run(given.backend, given.log_size)
            text = selftest.verdict(report)
        else:
            sizes = range(min(given.smallest, given.largest), given.largest + 1)
            report = kernels.run(given.backend, sizes, given.rounds, given.shape)
            text = kernels.summary(report)
    except CuzkError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    print(json.dumps(report, indent=2) if given.json else text)
    sys.exit(not report.get("passed", True))
