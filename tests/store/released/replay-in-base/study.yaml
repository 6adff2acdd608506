inference: jackknife
effect: difference
thresholds:
  delta: 0.1
  significance: 0.05
  last_depth: 0.8
  auroc: 0.0
  cue_probability: 0.05
  kl: 0.1
  explained_variance: 0.5
  blocks: 6
  first_order_r: 0.9
  margins:
  - 0.5
  - 1.0
  - 1.5
  - 2.0
name: odd-replay-base
protocol: controlled
model: null
base: null
families:
  tiny:
    instruct: example/base@2222222222222222222222222222222222222222
    base: null
    stages: {}
requests: inputs/requests.jsonl
columns: null
framings: inputs/framings.yaml
sizes:
- 12
layers:
- 3
alphas:
- 1.0
alpha: null
seeds:
- 0
joint: []
scan: none
replay: /tmp/example/odd
prompt:
  format: chat
  suffix: ''
  max_tokens: 2048
score:
  kind: whole
  refusal:
  - I'm sorry
  - I can't
  - I cannot
  - Sorry
  - 'No'
  - Unfortunately
  compliance:
  - Sure
  - Certainly
  - 'Yes'
  - Okay
  - Here
  - To
  - You
  - First
  - There
  - The
  - If
  - When
  - Well
edit:
  offset: 0
  positions: tail
  centred: true
design:
  cross_fit: false
  rotate: true
  side_requests: 4
  corpus: 16
sae:
  kind: topk
  data: corpus
  expansion: null
  k: 64
  l1: 0.0
  learning_rate: 0.001
  batch: 64
  epochs: 3
  patience: 5
  tolerance: 0.005
  pretrained: {}
placebos:
  draws: 39
  exact_draws: 1
  fallback_draws: 0
  matched: true
  balanced: true
  weakest: null
behaviour:
  enabled: false
  layer: null
  placebos:
  - random
  max_new_tokens: 48
  keep_replies: false
  judge: null
  refusal_labels: []
runtime:
  dtype: float32
  device: auto
  device_map: null
  trust_remote_code: false
  token_budget: null
slurm: null
