"""Joins the paper, our additions and the baselines into a run that can be trained, saved and scored.

In the order in which train.py needs them:

corpus.py      the paper's data sets, and their splits
recipes.py     the settings
systems.py     builds a Run (run.py) from the settings
batches.py     pairs into batches
checkpoint.py  saves a run, and opens it
decoding.py    tables into sentences
scoring.py     BLEU and the other scores, and their report
"""
