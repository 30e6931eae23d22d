"""Counts the cycles in a real record and the factors in a real table.

Both come with statsmodels and are in the public domain: weekly carbon dioxide at Mauna Loa (Keeling
and Whorf, 2004), and crime and social figures for the states of the USA in 2009.
"""

import warnings

from statsmodels.datasets import co2, statecrime

import modelorder as mo

# Printing a result shows its doubts.
warnings.simplefilter("ignore", mo.ModelOrderWarning)

print(mo.sinusoids(co2.load_pandas().data["co2"], time_unit="Y"), end="\n\n")
print(mo.rank(statecrime.load_pandas().data))
