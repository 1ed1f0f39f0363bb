"""The exact solver of the basic model: column generation, branch and bound, and enumeration of ties.

The master problem is a flow LP (`flow_lp`) over states that are Sankoff profiles (Sankoff 1975). Column generation
(Gilmore & Gomory 1961) solves it, with dual stabilisation for the initial columns and a DP as the pricing problem.
Columns within the duality gap are then enumerated, and branch and bound (Land & Doig 1960) finds the optimum.
"""
