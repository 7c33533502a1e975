name: set11
description: >-
  The field's picture test: Set11 in blocks of 33 x 33 from 4%, 10% and 25% as many measurements as
  pixels, under a patch prior of other pictures. Needs a folder of training pictures and one of test
  pictures: --set signal.path=DIR --set task.path=DIR.
signal: {kind: patches, size: 33, path: bsd400}
sensing:
  - {kind: pca, label: PCA}
  - {kind: low_frequency, label: Low cosines}
  - {kind: gaussian, label: Gaussian}
measurements: [43, 109, 272]
task: {kind: image, path: set11, prior: patches}
