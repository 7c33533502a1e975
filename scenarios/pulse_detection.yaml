name: pulse_detection
description: >-
  Detect a pulse of unknown delay with the smashed filter, at a false-alarm rate of 1%.
signal: pulse
train: 300
sensing:
  - {kind: numax, label: NuMax}
  - {kind: pca, label: PCA}
  - {kind: low_frequency, label: low-frequency DCT}
  - {kind: gaussian, label: Gaussian}
measurements: [2, 4, 6, 8, 12, 16, 32]
task: {kind: detect, false_alarm: 0.01}
noise: {snr_db: -5}
trials: 5000
draws: 10
