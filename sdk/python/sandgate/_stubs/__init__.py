"""Lets the SDK be imported outside a component, as by an author's unit tests.

The published package has generated bindings in this folder, whose functions raise `NotImplementedError`. They come last
on the path, so inside a component the real ones are found.
"""

import sys

sys.path.extend(__path__)
