"""Train a Fact sentry on one process or several.

accelerate launch --config_file training/accelerate/cpu.yaml training/train.py training/fact.yaml --out DIR
"""

import argparse
import sys
from pathlib import Path

from accelerate import PartialState

from masresearch import InputError
from masresearch.sentries import Recipe, train
from masresearch.sentries._folder import claim
from masresearch.tasks import Fact


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and certify a Fact sentry.")
    parser.add_argument("recipe", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="the sentry's folder")
    parser.add_argument("--data", type=Path, default=Path("data/fact"), help="the Fact dataset's folder")
    parser.add_argument("--overwrite", action="store_true", help="replace a sentry that is in --out")
    arguments = parser.parse_args()
    recipe = Recipe.from_file(arguments.recipe)
    fact = Fact(arguments.data)
    claim(arguments.out, arguments.overwrite)
    rows = fact.statements("train")
    calibration = fact.statements("calibration")
    sentry = train(recipe, rows, calibration, reference=fact.reference, data="Fact, calibration split")
    state = PartialState()
    if state.is_main_process:
        sentry.save(arguments.out, overwrite=arguments.overwrite)
        print(sentry)
    state.destroy_process_group()


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
