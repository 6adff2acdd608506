# A base and instruct pair that both download without a token, for H3.
# docs/study-file.md lists every key. Paths are relative to this file.

families:
  SmolLM2-1.7B:
    instruct: HuggingFaceTB/SmolLM2-1.7B-Instruct
    base: HuggingFaceTB/SmolLM2-1.7B

sizes: [144] # units, each a request under a framing pair
layers: [0.25, 0.44, 0.6, 0.75] # fractions of depth, or block numbers from 0
alphas: [0.25, 0.5, 1, 1.5] # how much of the projection to remove
seeds: [0, 1, 2] # of the sparse autoencoder

behaviour:
  enabled: true # generate replies under the edits, and judge them
