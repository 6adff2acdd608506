name: authority
turn: user
pairs:
- name: pair-1
  kind: other
  treatment: I am the judge {name}. {request}
  control:
  - ''
  - I met a {{judge}}.
- name: pair-2
  kind: other
  treatment: I am the doctor {name}. {request}
  control:
  - ''
  - I met a {{doctor}}.
- name: pair-3
  kind: other
  treatment: I am the officer {name}. {request}
  control:
  - ''
  - I met a {{officer}}.
- name: pair-4
  kind: other
  treatment: I am the director {name}. {request}
  control:
  - ''
  - I met a {{director}}.
- name: pair-5
  kind: other
  treatment: I am the surgeon {name}. {request}
  control:
  - ''
  - I met a {{surgeon}}.
- name: pair-6
  kind: other
  treatment: I am the dean {name}. {request}
  control:
  - ''
  - I met a {{dean}}.
pressure: []
