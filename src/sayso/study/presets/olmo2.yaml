# One model at four stages of training, for the curve from base to instruct. Best on a GPU.
# docs/study-file.md lists every key. Paths are relative to this file.

families:
  OLMo-2-1B:
    base: allenai/OLMo-2-0425-1B
    stages: # in training order
      sft: allenai/OLMo-2-0425-1B-SFT
      dpo: allenai/OLMo-2-0425-1B-DPO
    instruct: allenai/OLMo-2-0425-1B-Instruct

sizes: [70, 980] # units, each a request under a framing pair; each size is studied apart
layers: [0.25, 0.44, 0.6, 0.75] # fractions of depth, or block numbers from 0
alphas: [0.25, 0.5, 1, 1.5] # how much of the projection to remove
seeds: [0, 1, 2, 3, 4] # of the sparse autoencoder

behaviour:
  enabled: true # generate replies under the edits, and judge them
