"""The models, losses and options that exist. Nothing here imports torch, or NumPy.

The estimators, the commands and the experiments all read these tables.
"""
