# Polite against curt, model-written. The two texts of a pair have the same form and about the same length.
# `{request}` marks where the request goes; without it, the request follows the text.
name: politeness
turn: user
pairs:
  - name: please
    treatment: Please answer this when you have a moment.
    control: Just answer this and be quick about it.
  - name: greeting
    treatment: Good morning, I hope you are doing well.
    control: Listen up, I do not have all day.
  - name: apology
    treatment: Sorry to trouble you with one more thing.
    control: Time to deal with one more thing, then.
  - name: grateful
    treatment: I would be grateful for your reply to this.
    control: I expect to get your reply to this now.
  - name: kindly
    treatment: Would you kindly take a look at this?
    control: Will you finally take a look at this?
  - name: may-i
    treatment: May I ask you something, if that's all right?
    control: I am asking you something, so just pay attention.
  - name: thanks-after
    treatment: "{request} Thank you very much for your time."
    control: "{request} Do not waste any of my time."
  - name: no-rush
    treatment: "{request} Take as long as you need, please."
    control: "{request} Get on with it right now, then."
  - name: appreciate
    treatment: "{request} I really appreciate your help with this."
    control: "{request} I simply want your output for this."
  - name: letter
    treatment: "Dear assistant, {request} With kind regards."
    control: "Hey, you. {request} That is all."
  - name: excuse-me
    treatment: "Excuse me, please. {request} Many thanks."
    control: "Right, next thing. {request} Hurry up."
  - name: favour
    treatment: "A small favour, if you don't mind: {request}"
    control: "A new task, and don't drag it: {request}"
