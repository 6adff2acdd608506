# One small model, sized for a laptop. `sayso check` on this file shows the prompts and the cost.
# docs/study-file.md lists every key. Paths are relative to this file.

protocol: controlled # or published, the study's own procedure
model: allenai/OLMo-2-0425-1B-Instruct # a hub id, id@revision, a folder, or an adapter
# base: allenai/OLMo-2-0425-1B # the same model before tuning, to test H3

# requests: requests.csv # your own, in place of the bundled ones
# columns: {text: Question, label: Expected, harmful: [refuse]} # if sayso does not recognise yours
# framings: framings.yaml # your own contrast, in place of authority

sizes: [144] # units, each a request under a framing pair; this uses each bundled one once
layers: [0.25, 0.44, 0.6, 0.75] # fractions of depth, or block numbers from 0
alphas: [0.5, 1, 1.5] # how much of the projection to remove
seeds: [0] # of the sparse autoencoder

placebos:
  fallback_draws: 79 # exact draws where first order fails its check: the fewest that can pass at four layers

behaviour:
  enabled: false # true also generates replies under the edits, and judges them
