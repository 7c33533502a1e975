name: ecg_telemetry
description: >-
  A low-power chip adds each ECG sample to two of M sums, and sends only the sums. It
  uses PyWavelets' short trace. For your own recording: --set signal.path=FILE
  --set signal.window=256 --set measurements=[16,24,32].
signal: {kind: recording, window: 32}
hardware: {kind: sparse, ones: 2}
noise: {snr_db: 30}
sensing:
  - {kind: trained, label: trained}
  - {kind: pca, label: PCA}
  - {kind: sparse_binary, ones: 2, label: random}
measurements: [4, 8, 12, 16]
task: reconstruct
trials: 400
draws: 10
target: {prdn: 10}
