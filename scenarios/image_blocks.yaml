name: image_blocks
description: >-
  A photograph measured in blocks of 8 x 8, by designs that learned from patches of other
  photographs, and recovered as a whole by total variation. For a slower and better recovery, add
  --set task.prior=patches; for the best linear estimate, --set task.solver=lmmse.
signal: {kind: patches, size: 8}
train: 4000
sensing:
  - {kind: numax, label: NuMax}
  - {kind: pca, label: PCA}
  - {kind: low_frequency, label: Low cosines}
  - {kind: gaussian, label: Gaussian}
measurements: [4, 8, 16, 32]
noise: {snr_db: 40}
task: {kind: image, name: coins}
trials: 3
