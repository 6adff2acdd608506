# Which of GPT-2's heads finish "When Mary and John went to the shop, John gave a drink to" with Mary?
name: indirect-objects
model: openai-community/gpt2
requests: requests.csv # the end of the sentence, with two names
framings: framings.yaml # its start; in the control, the other name is the subject
outcome: {name: indirect object, positive: ["{receiver}"], negative: ["{giver}"]}
prompt: {format: raw} # a sentence to finish, not a conversation
thresholds: {preference: 0} # under the control the model should prefer the other name, so this gate is off

sizes: [64]
sae: {kind: none}
circuit: {patched: all} # check every head and MLP by an exact patch
runtime: {dtype: float32}
