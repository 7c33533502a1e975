name: sensor_placement
description: >-
  Where should a few point sensors go, to recover a whole field? The fields here are handwritten
  digits. For your own: --set signal.kind=file --set signal.path=FILE.
signal: {kind: digits}
hardware: pixels
noise: {snr_db: 30}
sensing:
  - {kind: trained, label: trained}
  - {kind: pca, label: PCA}
  - {kind: qr_pivots, label: QR pivots}
  - {kind: gaussian, label: random places}
measurements: [4, 8, 16, 24]
task: reconstruct
trials: 900
draws: 10
target: {nmse: 0.1}
