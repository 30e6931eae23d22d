"""Simulators, and the commands that score the default rules and fit their constants on them."""
