"""The scenario `programs`: GitHub's description, a server that follows it, five tasks, and a model that does them."""
