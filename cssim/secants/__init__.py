"""The secants of a data set: choosing them, constraining them and measuring their distortion.

The unit secant of two points is ``v = (x_i - x_j) / ||x_i - x_j||``. Its *ratio* under a matrix Phi
is ``||Phi v||^2``, and its *distortion* is the distance of that ratio from 1. Secants are kept as
(S, 2) arrays of indices into the points, and hardly ever as an S x N array.
"""
