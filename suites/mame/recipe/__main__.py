"""Makes Mame's files in a folder. Run the commands in the order below; docs/mame.md tells more."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from . import commands
from .files import RecipeError
from .settings import VARIANTS, Run


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise ArgumentTypeError(f"{text} is not a whole number from 1 to {2**31 - 1}")
    return int(text)


def add_training_flags(train: ArgumentParser) -> None:
    length = train.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=positive, metavar="N", help=f"how long to train (default {Run.seconds})")
    length.add_argument("--steps", type=positive, metavar="N", help="train for a number of steps instead")
    for flag, meaning in {
        "--seed": "the seed of the initial weights and the conversations (default: the model's own)",
        "--warm-up": f"steps in which the learning rate rises (default {Run.warm_up})",
        "--batch": f"rows per step (default {Run.batch})",
        "--rows": f"rows of conversations to draw from (default {Run.rows})",
        "--row-tokens": f"the length of a row (default {Run.row_tokens})",
        "--layers": "the number of layers (default: the model's own)",
        "--width": "the width of the residual stream (default: the model's own)",
        "--feed-forward": "the width of the feed-forward (default: the model's own)",
    }.items():
        train.add_argument(flag, type=positive, metavar="N", help=meaning)


def command_line() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m mame.recipe", description=__doc__)
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[Namespace], None], summary: str, writes: bool = True) -> ArgumentParser:
        added = choices.add_parser(run.__name__, help=summary, description=summary)
        added.set_defaults(run=run)
        if writes:
            added.add_argument("folder", type=Path, help="where files are read and written")
            added.add_argument("--force", action="store_true", help="replace files that exist")
        return added

    corpus = command(commands.corpus, "print some of the training text", writes=False)
    tokenizer = command(commands.tokenizer, "learn tokenizer.json")
    train = command(commands.train, "train a model, and write MODEL.pt")
    export = command(commands.export, "write MODEL-TYPE.gguf from MODEL.pt")
    cases = command(commands.cases, "write cases.jsonl: conversations that both exported models are sure of")
    command(commands.logits, "write tokens.json from the cases, and Transformers' MODEL-logits.npy for both models")

    for each in (train, export):
        each.add_argument("model", choices=VARIANTS)
    for each in (corpus, tokenizer, train, cases):
        meaning = "holds the four published chat templates (default: Mame's own stands in for them)"
        each.add_argument("--templates", type=Path, metavar="FOLDER", help=meaning)
    corpus.add_argument("--count", type=positive, default=5, metavar="N", help="conversations (default 5)")
    corpus.add_argument("--seed", type=int, default=0, metavar="N", help="the corpus's seed (default 0)")
    add_training_flags(train)
    export.add_argument("--type", type=str.upper, help="Q1_0 for mame; PTQ1_0 (the default) or PQ2_0 for mame2")
    cases.add_argument("--count", type=positive, default=80, metavar="N", help="cases to keep (default 80)")
    return parser


def main(arguments: list[str]) -> int:
    flags = command_line().parse_args(arguments)
    try:
        flags.run(flags)
    except ModuleNotFoundError as error:
        print(
            f"{error.name} is missing: run `ci/setup interop`, and use build/deps/interop/bin/python", file=sys.stderr
        )
        return 2
    except BrokenPipeError:  # As when `corpus` is piped to `head`.
        return 1
    except (RecipeError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
