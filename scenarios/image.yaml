name: image
description: >-
  The 512 x 512 cameraman from 10% to 50% as many measurements as pixels, through fast transforms
  with no matrix, recovered by total variation.
signal: {kind: image, name: camera}
sensing:
  - {kind: variable_density, label: Variable density}
  - {kind: ordered_hadamard, label: Zigzag Hadamard}
  - {kind: hadamard, label: Random Hadamard}
measurements: [26214, 65536, 131072]
noise: {snr_db: 30}
task: image
trials: 2
