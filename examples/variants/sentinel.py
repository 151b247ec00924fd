"""The pointer sentinel (Merity et al., 2016): one more place to attend to, whose weight goes to the generator.

The sentinel is one learned key, and the query scores it as it scores any place. A softmax over the places and
the sentinel gives the places P / (P + exp(sentinel)) in all, where P sums exp(score) over them. This is
σ(log P - sentinel), so the paper's mixture computes it. Unlike the switch, it copies more when a place fits well.

How it differs from theirs: our attention has two queries, so the key has two halves, and their extra loss on the
pointer alone is left out. They have no copy loss, so train it with --copy-weight 0. Shapes are those of model.py.
"""

import torch
from torch import Tensor, nn

from align import Progress
from model import NEVER, CopyModel, Generator, Memory, Output, dual_attention


class Sentinel(CopyModel):
    def __init__(self, generator: Generator, H: int, copy_weight: float) -> None:
        super().__init__(generator, H, copy_weight)
        del self.switch
        self.sentinel = nn.Parameter(torch.zeros(2 * H))

    def predict(self, s: Tensor, x: Tensor, progress: Progress, memory: Memory) -> Output:
        word, field, a = dual_attention(*self.attend(s, progress, memory), memory.mask)  # (B, T, S)
        c = a @ memory.h  # (B, T, H)

        # The scores again, without the attention bias of additions/: that says where to look, not whether to copy.
        word_scores, field_scores = self.attention(s.tanh(), memory)
        places = (word_scores + field_scores).masked_fill(~memory.mask[:, None], NEVER)  # (B, T, S)

        query = torch.cat([self.attention.W_s(s.tanh()), self.attention.W_q(s.tanh())], -1).tanh()  # (B, T, 2H)
        copy_logit = places.logsumexp(-1) - query @ self.sentinel  # (B, T)
        log_p_vocab = self.generator.logits(s, c).log_softmax(-1, dtype=torch.float32)  # (B, T, V)
        return Output(memory.table, word, field, a, copy_logit, log_p_vocab)
