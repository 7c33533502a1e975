"""What a design does on signals that it was not trained on.

For a manifold model, `search` looks for the worst secants anywhere in an `atlas` of it, and
`exchange` designs until it finds none. For a data set, `held_out` estimates the share of new
secants within delta, and `calibration` promises one.
"""
