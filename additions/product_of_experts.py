"""A product of experts (the setting `veto`): what the switch copies must also make sense to the generator.

Once the switch is open, the pointer tends to run on into the next cell. The generator knows better.

    before  Ann Lee (born 3 May 1950 9 June 2001) was a poet.
    after   Ann Lee (3 May 1950 – 9 June 2001) was a poet.
"""

from torch import Tensor

from model import Output


def distribution(output: Output) -> Tensor:
    """The geometric mean of the mixture and the generator's own distribution, as log P, (B, T, V)."""
    log_p = output.distribution()
    log_p.lerp_(output.log_p_vocab, 0.5)  # halfway from one to the other. In place, as V is large
    return log_p.log_softmax(-1)
