name: mnist_classify
description: >-
  Nearest-neighbour classification of MNIST from a few measurements. Needs MNIST:
  --set signal.path=IMAGES --set signal.labels=LABELS.
signal: {kind: file, path: t10k-images-idx3-ubyte.gz, labels: t10k-labels-idx1-ubyte.gz}
train: 5000
sensing:
  - {kind: numax, pairs: directional, label: NuMax directional}
  - {kind: numax, label: NuMax all pairs}
  - {kind: pca, label: PCA}
  - {kind: low_frequency, label: low-frequency DCT}
  - {kind: gaussian, label: Gaussian}
measurements: [5, 10, 20, 40]
task: classify
trials: 5000
draws: 20
pictures: [20]
