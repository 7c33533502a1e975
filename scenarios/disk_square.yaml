name: disk_square
description: >-
  The paper's figure 2: tell a disk from a square of equal area, wherever they are. The convex
  design is the published one, from 2,000 inter-class secants; the rank-limited one is cssim's.
signal: {kind: union, members: [disk, square], labels: [disk, square]}
train: 4000
sensing:
  - {kind: numax, pairs: inter-class, label: NuMax}
  - {kind: numax, pairs: inter-class, n_pairs: 2000, sampling: uniform, delta: 0.05, label: published NuMax}
  - {kind: pca, pairs: inter-class, n_pairs: 2000, sampling: uniform, label: PCA}
  - {kind: pca, pairs: inter-class, label: PCA on close pairs}
  - {kind: ordered_hadamard, label: zigzag Hadamard}
  - {kind: gaussian, label: Gaussian}
measurements: [1, 2, 3, 4, 6, 8, 10, 12, 16]
task: classify
sweep: {noise.snr_db: [null, 17]}
trials: 4000
target: {error_rate: 0.05}
pictures: [16]
