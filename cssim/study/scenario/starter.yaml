# A cssim scenario. `cssim list` names every kind and its keys; `--dry-run` shows the grid.
description: How many measurements keep the distances between digits?
seed: 0                       # all test signals, noise and random matrices come from this

signal: digits                # or {kind: file, path: data.npy}, relative to this file
train: 800                    # signals that designs learn from; they are never tested

sensing:                      # the designs to compare, on the same signals and noise
  - numax
  - {kind: pca, rescale: true, label: rescaled PCA}
  - gaussian
measurements: [5, 10, 20, 40] # or {start: 5, stop: 40, step: 5}

task: distortion              # or classify, reconstruct, detect, estimate, retrieve
# noise: {snr_db: 20}         # for the other tasks; also signal_snr_db and bits
# sweep: {train: [200, 800]}  # any dotted key, such as noise.snr_db or sensing.numax.delta

trials: 2000                  # or {min: 200, max: 100000, precision: 0.1}
target: {distortion: 0.1}     # report the M that each design needs
# plugins: [my_designer.py]   # Python files that register components of your own
