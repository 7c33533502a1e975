name: chirp_delay
description: >-
  Estimate a chirp's delay, in samples, from a few noisy measurements, beside the Cramer-Rao bound.
signal: chirp
sensing:
  - {kind: numax, label: NuMax}
  - {kind: pca, label: PCA}
  - {kind: variance_order, basis: fourier, label: strongest Fourier}
  - {kind: gaussian, label: Gaussian}
measurements: [4, 6, 8, 12, 16, 24]
task: estimate
sweep: {noise.snr_db: [10, 30]}
trials: 2000
draws: 20
