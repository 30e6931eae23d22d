"""What every family returns, and how it is shown. Nothing here knows of any family."""
