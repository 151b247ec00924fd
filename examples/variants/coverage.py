"""The coverage loss (See et al., 2017): it costs to look again where the attention has looked already.

How it differs from theirs: they also feed the coverage to the attention, and this is only the loss.
They add it in a short last phase, as it did harm early in training. scripts/contest.py does so too,
but `train.py --variant` uses it from the first update.

The setting `coverage` is something else: see additions/attention_bias.py. Shapes are those of model.py.
"""

import torch

from data import Batch
from model import CopyModel, Losses, Output

WEIGHT = 1.0  # as in their paper


class Coverage(CopyModel):
    def loss(self, output: Output, batch: Batch) -> Losses:
        """Adds Σ_t Σ_i min(a_ti, covered_ti), where covered_ti sums the attention on place i before step t."""
        a = output.attention  # (B, T, S)
        covered = a.cumsum(1) - a
        again = torch.minimum(a, covered).sum(-1)  # (B, T)
        coverage = torch.where(batch.target_mask, again, 0).sum()

        losses = super().loss(output, batch)
        return losses._replace(total=losses.total + WEIGHT * coverage)
