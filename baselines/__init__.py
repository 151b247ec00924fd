"""The systems that stand in for the paper's model, to compare it with. `--model` chooses one."""
