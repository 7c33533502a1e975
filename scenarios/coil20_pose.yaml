name: coil20_pose
description: >-
  How far has a COIL-20 object turned? Errors are in degrees. Needs COIL20.mat:
  --set signal.path=FILE.
signal: {kind: coil20, path: COIL20.mat}
train: 720
sensing:
  - {kind: numax, label: NuMax}
  - {kind: pca, label: PCA}
  - {kind: ordered_hadamard, label: zigzag Hadamard}
  - {kind: low_frequency, label: low-frequency DCT}
  - {kind: gaussian, label: Gaussian}
measurements: [2, 3, 4, 6, 10, 16]
task: {kind: estimate, period: 360}
noise: {snr_db: 20}
trials: 720
draws: 20
