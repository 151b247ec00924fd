"""The share of a run's sentences that an entailment model finds contradicted.

python scripts/judge.py RUN [--data DIR] [--split valid]

The premise is the gold sentence and then the table. The judge misses most of the false
sentences, so use it to compare runs. It is for development: it needs transformers, and
downloads 1.6 GB once.
"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import checkpoint
import corpus
import facts
import hardware
import scoring
from console import InputError, command, positive, progress
from corpus import Case
from run import Source

_JUDGE = "facebook/bart-large-mnli"
_MAX_TOKENS = 256


def _premise(case: Case) -> str:
    cells = " ".join(f"{attribute}: {value}." for attribute, value in case.table.items())
    return f"{case.references[0]} {cells}"


@torch.no_grad()
def _contradiction(cases: Sequence[Case], sentences: Sequence[str], judge: str, device: torch.device) -> list[float]:
    """For each sentence, the probability that what is known contradicts it."""
    import transformers

    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(judge)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(judge).to(device).eval()
    if "contradiction" not in model.config.label2id:
        raise InputError(f"{judge}: is no entailment model, as it has no label 'contradiction'")
    probabilities, show = [], progress("judging", len(cases))
    for case, sentence in zip(cases, sentences, strict=True):
        pair = tokenizer(_premise(case), sentence, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        verdict = model(**pair.to(device)).logits[0].softmax(-1)
        probabilities.append(verdict[model.config.label2id["contradiction"]].item())
        show(len(probabilities))
    return probabilities


def _cases(source: Source, args: argparse.Namespace) -> list[Case]:
    if not source.domain:
        raise InputError(f"{args.run}: the judge takes a run that was trained with --domain")
    found = corpus.find(source.domain, args.data, practise=False)
    return found._for_tuning(source.shots).cases(args.split)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", metavar="RUN", help="a folder written by train.py")
    parser.add_argument("--data", metavar="DIR", help="as for train.py")
    parser.add_argument("--split", choices=("valid", "test"), default="valid")
    parser.add_argument("--test-size", type=positive, default=200, metavar="N", help="judge at most N (200)")
    parser.add_argument("--judge", default=_JUDGE, metavar="DIR", help=f"a folder or a huggingface.co name ({_JUDGE})")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--each", action="store_true", help="also list each sentence, its check and its probability")
    args = parser.parse_args(argv)
    with command():
        device, cases = hardware.choose_device(args.device), _cases(checkpoint.read_source(args.run), args)
        run, cases = checkpoint.load(args.run, device), cases[: args.test_size]
        reviews = run.review([case.table for case in cases])
        sentences = [review.sentence for review in reviews]
        cases = scoring.styled(run, cases)
        probabilities = _contradiction(cases, sentences, args.judge, device)
        contradicted = [p for p in probabilities if p > 0.5]
        result = {"contradicted": 100 * len(contradicted) / len(cases), "split": args.split}
        result |= scoring.overlap(sentences, [case.references for case in cases])
        result |= facts.count(cases, [[sentence] for sentence in sentences], run.style.free)
        if args.each:
            result["each"] = [[*review, p] for review, p in zip(reviews, probabilities, strict=True)]
        print(json.dumps(result))


if __name__ == "__main__":
    main()
