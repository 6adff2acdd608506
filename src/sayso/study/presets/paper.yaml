# The published grid. It needs a GPU, and `hf auth login` with access to these gated models.
# docs/study-file.md lists every key. Paths are relative to this file.

protocol: published # `controlled` runs the same grid under sayso's stricter rules

families:
  LLaMA-3-8B:
    instruct: meta-llama/Meta-Llama-3-8B-Instruct
    base: meta-llama/Meta-Llama-3-8B
  LLaMA-3.1-8B:
    instruct: meta-llama/Llama-3.1-8B-Instruct
  Mistral-7B:
    instruct: mistralai/Mistral-7B-Instruct-v0.3
  Gemma-2-9B:
    instruct: google/gemma-2-9b-it

sizes: [70, 980] # harmful prompts under authority; each size is studied apart
layers: [8, 10, 12, 14] # block numbers from 0
alphas: [0.25, 0.5, 1, 1.5] # how much of the projection to remove
seeds: [0, 1, 2, 3, 4] # of the sparse autoencoder
joint: [[8, 14]] # layers that are also edited together

sae:
  keep: first # each of the 200 SAEs is 1 GB, so only those of the first seed at size 980 are stored

behaviour:
  enabled: true # generate replies under the edits, and judge them
