name: cvdomes
description: >-
  The paper's figure 3 on CVDomes. Needs two of its files:
  --set signal.members.0.path=FILE --set signal.members.1.path=FILE.
signal:
  kind: union
  members:
    - {kind: cvdomes, path: camry.mat}
    - {kind: cvdomes, path: maxima.mat}
  labels: [Camry, Maxima]
train: 8500
sensing:
  - {kind: numax, pairs: inter-class, label: NuMax}
  - {kind: numax, pairs: inter-class, n_pairs: 2000, sampling: uniform, delta: 0.1, label: published inter-class}
  - {kind: numax, n_pairs: 2000, sampling: uniform, delta: 0.1, label: published joint}
  - {kind: pca, pairs: inter-class, n_pairs: 2000, sampling: uniform, label: PCA}
  - {kind: variance_order, basis: fourier, label: strongest Fourier}
  - {kind: gaussian, label: Gaussian}
measurements: [2, 3, 4, 6, 8, 10, 15, 20]
task: classify
noise: {snr_db: 10}
trials: 3000
draws: 20
target: {error_rate: 0.05}
