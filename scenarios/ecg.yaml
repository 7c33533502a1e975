name: ecg
description: >-
  Recover an ECG from a few measurements of each window. It uses PyWavelets' short trace. For your
  own recording: --set signal.path=FILE --set signal.window=256 --set measurements=[16,32,64].
signal: {kind: recording, window: 32}
sensing:
  - {kind: pca, label: PCA}
  - {kind: numax, label: NuMax}
  - {kind: sparse_binary, ones: 2, label: two ones a column}
  - {kind: gaussian, label: Gaussian}
measurements: [4, 8, 12, 16]
task: reconstruct
trials: 1000
draws: 5
target: {prdn: 10}
