"""CopyNet (Gu et al., 2016): words and places compete in one softmax, so there is no switch.

That softmax gives the places P / (P + W) in all, where P sums exp(score) over the places and W over the
words. This is σ(log P - log W), so the paper's mixture computes it, given log P - log W as its `copy_logit`.

How it differs from theirs: a place's score is that of our dual attention, and their "selective read" is left
out. They have no copy loss, so train it with --copy-weight 0. Shapes are those of model.py.
"""

from torch import Tensor

from align import Progress
from model import NEVER, CopyModel, Generator, Memory, Output, dual_attention


class CopyNet(CopyModel):
    def __init__(self, generator: Generator, H: int, copy_weight: float) -> None:
        super().__init__(generator, H, copy_weight)
        del self.switch

    def predict(self, s: Tensor, x: Tensor, progress: Progress, memory: Memory) -> Output:
        word, field, a = dual_attention(*self.attend(s, progress, memory), memory.mask)  # (B, T, S)
        c = a @ memory.h  # (B, T, H)

        # The scores again, without the attention bias of additions/: that says where to look, not whether to copy.
        word_scores, field_scores = self.attention(s.tanh(), memory)
        places = (word_scores + field_scores).masked_fill(~memory.mask[:, None], NEVER)  # (B, T, S)

        # GPT-2's logits lie near -100. Its own softmax does not notice, but here every place would beat them.
        words = self.generator.logits(s, c).float()  # (B, T, V)
        words = words - words.mean(-1, keepdim=True)

        copy_logit = places.logsumexp(-1) - words.logsumexp(-1)  # (B, T)
        return Output(memory.table, word, field, a, copy_logit, words.log_softmax(-1))
