"""The product of experts."""

from torch import Tensor

from model import Output


def distribution(output: Output) -> Tensor:
    """The geometric mean of the mixture and the generator's own distribution, as log P, (B, T, V).

    A word must now be likely under both. An open switch can no longer run on from one date into the next.
    """
    return ((output.distribution() + output.log_p_vocab) / 2).log_softmax(-1)
