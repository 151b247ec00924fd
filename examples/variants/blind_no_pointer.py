"""The control for blind.py: GPT-2 does not see the table, and the switch is held at 0.

No fact can get in, so its score is what a sentence earns merely by sounding like the others.
"""

from baselines.control import FixedSwitch
from data import Batch
from model import CopyModel, Generator, Output, State

PROMPT_TOKENS = 2  # "\n" and "Summary" end every context. The prompt's ":" is the first input


def without_table(batch: Batch) -> Batch:
    context = batch.context[:, -PROMPT_TOKENS:]
    context_mask = batch.context_mask[:, -PROMPT_TOKENS:]
    return batch._replace(context=context, context_mask=context_mask)


class BlindNoPointer(CopyModel):
    def __init__(self, generator: Generator, H: int, copy_weight: float) -> None:
        super().__init__(generator, H, copy_weight)
        self.switch = FixedSwitch(0.0)

    def forward(self, batch: Batch) -> Output:  # training
        return super().forward(without_table(batch))

    def start(self, batch: Batch, room: int) -> State:  # decoding
        return super().start(without_table(batch), room)
