name: coil20_object
description: >-
  Which of COIL-20's objects is in view, at a pose never seen? Needs COIL20.mat:
  --set signal.path=FILE.
signal: {kind: coil20, path: COIL20.mat}
train: 720
sensing:
  - {kind: numax, pairs: directional, label: NuMax directional}
  - {kind: numax, pairs: inter-class, label: NuMax inter-class}
  - {kind: pca, label: PCA}
  - {kind: ordered_hadamard, label: zigzag Hadamard}
  - {kind: low_frequency, label: low-frequency DCT}
  - {kind: gaussian, label: Gaussian}
measurements: [2, 3, 4, 6, 10, 16]
task: classify
noise: {snr_db: 20}
trials: 720
draws: 20
pictures: [16]
