"""Bounds on an SVM's optimum as theorems about float64 data, in ball and rational arithmetic.

It imports nothing from the rest of svmqp. NumPy and SciPy hold the data, and every value that enters a bound is a ball
or a rational of python-flint. A hint, such as the multipliers, is checked and never believed.
"""
