"""The roots from which componentize-py builds: one module for each kind of plugin."""
