"""All that only a user's own file needs. `train.py --domain` calls none of it, and nothing below it imports it.

Reading:     rows.py, over formats.py and one reader for each format; sentence_files.py
Training:    columns.py (which are facts), pair_files.py (the pairs, and the rows held out)
Describing:  describing.py, check.py (why a sentence is doubtful), sheet.py (the spreadsheet that is written)

docs/own-tables.md is the manual.
"""
