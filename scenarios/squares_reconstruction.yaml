name: squares_reconstruction
description: >-
  The talk's reconstruction of a translating square from noisy measurements, by manifold search.
signal: {kind: square, side: 8}
train: 1000
sensing:
  - {kind: numax, label: NuMax}
  - {kind: numax, n_pairs: 2000, sampling: uniform, delta: 0.05, label: published NuMax}
  - {kind: pca, label: PCA}
  - {kind: ordered_hadamard, label: zigzag Hadamard}
  - {kind: gaussian, label: Gaussian}
measurements: [3, 4, 6, 10, 20, 40]
task: {kind: reconstruct, solver: manifold_search}
sweep: {noise.snr_db: [10, 20]}
trials: 2000
draws: 20
pictures: [4]
