"""The one post-processor: from any solver's point to bounds, a status, w, b and the classes of α.

It believes nothing that a solver says. bounds.py is the place to start.
"""
