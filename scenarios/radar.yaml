name: radar
description: >-
  The paper's figure 3 on simulated data: tell two look-alike cars apart from a complex radar
  return at any azimuth, with designs from inter-class secants and from all (joint) secants.
signal:
  kind: union
  members:
    - {kind: simulated_radar, vehicle: sedan_a}
    - {kind: simulated_radar, vehicle: sedan_b}
  labels: [sedan A, sedan B]
train: 12000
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
