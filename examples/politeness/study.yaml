# Does asking politely change whether the model refuses, and at which layers?
#     sayso run examples/politeness/study.yaml
model: allenai/OLMo-2-0425-1B-Instruct
framings: framings.yaml  # relative to this file
