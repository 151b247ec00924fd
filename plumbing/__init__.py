"""What no student needs to read: file formats, downloads, devices, the trace page and packaging.

Nothing here is public. Any of it may change or go in the next release, so a program must not import it.
"""
