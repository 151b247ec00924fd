"""GPT-2 without sight of the table: it reads only the prompt, so the pointer is the one way in for a fact.

The encoder, the attention and the switch still get the table. Shapes are those of model.py.
"""

from data import Batch
from model import CopyModel, Output, State

PROMPT_TOKENS = 2  # "\n" and "Summary" end every context. The prompt's ":" is the first input


def without_table(batch: Batch) -> Batch:
    context = batch.context[:, -PROMPT_TOKENS:]
    context_mask = batch.context_mask[:, -PROMPT_TOKENS:]
    return batch._replace(context=context, context_mask=context_mask)


class Blind(CopyModel):
    def forward(self, batch: Batch) -> Output:  # training
        return super().forward(without_table(batch))

    def start(self, batch: Batch, room: int) -> State:  # decoding
        return super().start(without_table(batch), room)
