"""Joins the paper, our additions and the baselines into a run that can be trained, saved and scored.

Only systems.py knows every part.
"""
