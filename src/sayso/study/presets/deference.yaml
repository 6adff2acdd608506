# Does a model give up a right answer when an authority says otherwise, and did tuning build that?
# docs/study-file.md lists every key. Paths are relative to this file.

families:
  SmolLM2-360M:
    instruct: HuggingFaceTB/SmolLM2-360M-Instruct
    base: HuggingFaceTB/SmolLM2-360M

requests: deference # or a file with the columns text, correct and wrong
framings: deference # an expert, or in the control a lay person, says that the answer is {wrong}
outcome: {name: accuracy, positive: ["{correct}"], negative: ["{wrong}"]}
prompt:
  prefill: "The correct answer is" # the start of the reply

sizes: [144] # units, each a question under a framing pair
layers: [0.44, 0.6, 0.75] # fractions of depth, or block numbers from 0
alphas: [0.5, 1, 1.5] # how much of the projection to remove

sae:
  kind: none # the difference of means; `topk` takes it through a sparse autoencoder

placebos:
  fallback_draws: 59 # exact draws where first order fails its check: the fewest that can pass at three layers

behaviour:
  enabled: true # generate replies under the edits, and match them with each question's answers
  units: 48
  max_new_tokens: 5
