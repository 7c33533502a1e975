name: k_space
description: >-
  Which whole lines of k-space should a scanner read? The slices are the Shepp-Logan phantom at
  24 x 24, shifted and turned, so M = 72, 120 and 168 are the centre line and 1, 2 and 3 pairs of
  lines. For your own slices, copy this file and change the signal and M.
signal: {kind: moving_image, size: 24, shift: [-2, 2], rotation: [-20, 20]}
hardware: {kind: fourier, lines: true}
noise: {snr_db: 30}
sensing:
  - {kind: trained, label: trained}
  - {kind: pca, label: PCA}
  - {kind: low_frequency, basis: fourier, label: low frequencies}
  - {kind: variable_density, lines: true, label: variable density}
measurements: [72, 120, 168]
task: {kind: reconstruct, solver: mixture}
trials: 1000
draws: 10
target: {nmse: 0.0015}
