name: single_pixel_camera
description: >-
  A micromirror camera in dim light tells handwritten digits apart. Each pattern of signs is shown
  as two frames, and each frame counts photons. For your own scenes: --set signal.kind=file
  --set signal.path=FILE --set signal.labels=LABELS.
signal: {kind: digits}
hardware: signs
noise: {photons: 300, read_noise: 5}
sensing:
  - {kind: trained, label: trained}
  - {kind: numax, pairs: directional, label: NuMax directional}
  - {kind: pca, label: PCA}
  - {kind: ordered_hadamard, label: zigzag Hadamard}
  - {kind: rademacher, label: random signs}
measurements: [4, 8, 16, 32]
task: {kind: classify, classifier: mixture}
trials: 3000
draws: 10
target: {error_rate: 0.1}
