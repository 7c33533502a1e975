name: wavelets
description: >-
  Error against M for noisy signals made of 4 atoms of an undecimated wavelet dictionary, which is
  four times redundant, beside an oracle that knows the atoms.
signal:
  kind: sparse
  sparsity: 4
  dictionary: {kind: wavelet, size: 128, wavelet: db2, levels: 3, undecimated: true}
sensing:
  - {kind: coherence_numax, label: CoherenceNuMax}
  - {kind: whitening, label: Whitening}
  - {kind: variable_density, label: variable density}
  - {kind: gaussian, label: Gaussian}
measurements: [16, 24, 32, 48, 64]
noise: {snr_db: 20}
task: {kind: reconstruct, solver: omp, tolerance: 0.1}
sweep:
  task.solver: [omp, {kind: basis_pursuit, normalize: true}, oracle]
trials: 2000
