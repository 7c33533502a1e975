"""From a signal to its readings: the power budget, noise and quantisers."""
