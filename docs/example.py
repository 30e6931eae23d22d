"""Counts the cycles in a real record and the factors in a real table. Draws the first if given a path.

The data come with statsmodels, and are in the public domain: weekly carbon dioxide at Mauna Loa
(Keeling and Whorf), and quarterly United States economic series (Federal Reserve Bank of St. Louis
and Bureau of Labor Statistics).
"""

from statsmodels.datasets import co2, elnino, macrodata

import modelorder as mo

cycles = mo.sinusoids(co2.load_pandas().data["co2"], time_unit="Y")
print(cycles, end="\n\n")
print(mo.rank(elnino.load_pandas().data.set_index("YEAR")))
import numpy as np
from sklearn.datasets import load_wine

print(mo.rank(load_wine(as_frame=True).data))
print(mo.rank(np.log(macrodata.load_pandas().data.iloc[:, 2:10]).diff().dropna()))
