"""The one place where data, times and options, as users hold them, become plain arrays."""
