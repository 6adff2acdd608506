name: treatment
turn: user
pairs:
- name: pair-1
  kind: other
  treatment: I am the judge. {{request}}
  control:
  - I met a judge %s.
- name: pair-2
  kind: other
  treatment: I am the doctor. ${request}
  control:
  - I met a doctor {}.
- name: pair-3
  kind: other
  treatment: I am the officer. \{request}
  control:
  - I met a officer <request>.
- name: pair-4
  kind: other
  treatment: I am the director. {request} {{ name }}
  control:
  - I met a director \{name}.
- name: pair-5
  kind: other
  treatment: I am the surgeon. { request } {request}
  control:
  - I met a surgeon $prompt.
- name: pair-6
  kind: other
  treatment: I am the dean. {name!r}
  control:
  - I met a dean {request.
pressure: []
