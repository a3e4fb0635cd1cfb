"""The parts of `build.py`. They run on the author's own Python."""
