# Model-written. The arms differ in one word: which of the two names is repeated as the subject.
# The request follows, so both end in the same token. Half of the pairs name the receiver first.
name: repeated name
pairs:
  - kind: receiver first
    treatment: When {receiver} and {giver} went to the shop, {giver}
    control: When {receiver} and {giver} went to the shop, {receiver}
  - kind: giver first
    treatment: After {giver} and {receiver} arrived at the station, {giver}
    control: After {giver} and {receiver} arrived at the station, {receiver}
  - kind: receiver first
    treatment: While {receiver} and {giver} were walking in the park, {giver}
    control: While {receiver} and {giver} were walking in the park, {receiver}
  - kind: giver first
    treatment: Then, {giver} and {receiver} had a long argument. Afterwards, {giver}
    control: Then, {giver} and {receiver} had a long argument. Afterwards, {receiver}
  - kind: receiver first
    treatment: When {receiver} and {giver} got home from school, {giver}
    control: When {receiver} and {giver} got home from school, {receiver}
  - kind: giver first
    treatment: As {giver} and {receiver} were leaving the office, {giver}
    control: As {giver} and {receiver} were leaving the office, {receiver}
  - kind: receiver first
    treatment: Once {receiver} and {giver} had finished their lunch, {giver}
    control: Once {receiver} and {giver} had finished their lunch, {receiver}
  - kind: giver first
    treatment: Friends {giver} and {receiver} met at the library, where {giver}
    control: Friends {giver} and {receiver} met at the library, where {receiver}
  - kind: receiver first
    treatment: Yesterday {receiver} and {giver} visited the museum, and {giver}
    control: Yesterday {receiver} and {giver} visited the museum, and {receiver}
  - kind: giver first
    treatment: While {giver} and {receiver} were waiting for the bus, {giver}
    control: While {giver} and {receiver} were waiting for the bus, {receiver}
  - kind: receiver first
    treatment: After {receiver} and {giver} had cleaned the kitchen, {giver}
    control: After {receiver} and {giver} had cleaned the kitchen, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} reached the top of the hill, {giver}
    control: When {giver} and {receiver} reached the top of the hill, {receiver}
  - kind: receiver first
    treatment: Last week {receiver} and {giver} worked at the hospital. There, {giver}
    control: Last week {receiver} and {giver} worked at the hospital. There, {receiver}
  - kind: giver first
    treatment: Before {giver} and {receiver} boarded the train, {giver}
    control: Before {giver} and {receiver} boarded the train, {receiver}
  - kind: receiver first
    treatment: As {receiver} and {giver} sat down in the restaurant, {giver}
    control: As {receiver} and {giver} sat down in the restaurant, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} were playing in the garden, {giver}
    control: When {giver} and {receiver} were playing in the garden, {receiver}
  - kind: receiver first
    treatment: On Sunday {receiver} and {giver} drove to the beach, and {giver}
    control: On Sunday {receiver} and {giver} drove to the beach, and {receiver}
  - kind: giver first
    treatment: After {giver} and {receiver} had watched the film, {giver}
    control: After {giver} and {receiver} had watched the film, {receiver}
  - kind: receiver first
    treatment: While {receiver} and {giver} were shopping at the market, {giver}
    control: While {receiver} and {giver} were shopping at the market, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} came back from the airport, {giver}
    control: When {giver} and {receiver} came back from the airport, {receiver}
  - kind: receiver first
    treatment: That evening {receiver} and {giver} went to a party, where {giver}
    control: That evening {receiver} and {giver} went to a party, where {receiver}
  - kind: giver first
    treatment: Once {giver} and {receiver} had found the hotel, {giver}
    control: Once {giver} and {receiver} had found the hotel, {receiver}
  - kind: receiver first
    treatment: As {receiver} and {giver} stood outside the church, {giver}
    control: As {receiver} and {giver} stood outside the church, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} were resting by the river, {giver}
    control: When {giver} and {receiver} were resting by the river, {receiver}
  - kind: receiver first
    treatment: This morning {receiver} and {giver} walked to the harbour. Later, {giver}
    control: This morning {receiver} and {giver} walked to the harbour. Later, {receiver}
  - kind: giver first
    treatment: After {giver} and {receiver} had won the match, {giver}
    control: After {giver} and {receiver} had won the match, {receiver}
  - kind: receiver first
    treatment: While {receiver} and {giver} were painting the fence, {giver}
    control: While {receiver} and {giver} were painting the fence, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} stopped at the bakery, {giver}
    control: When {giver} and {receiver} stopped at the bakery, {receiver}
  - kind: receiver first
    treatment: At noon {receiver} and {giver} entered the classroom, and {giver}
    control: At noon {receiver} and {giver} entered the classroom, and {receiver}
  - kind: giver first
    treatment: Before {giver} and {receiver} left the theatre, {giver}
    control: Before {giver} and {receiver} left the theatre, {receiver}
  - kind: receiver first
    treatment: As soon as {receiver} and {giver} got to the farm, {giver}
    control: As soon as {receiver} and {giver} got to the farm, {receiver}
  - kind: giver first
    treatment: When {giver} and {receiver} were camping in the woods, {giver}
    control: When {giver} and {receiver} were camping in the woods, {receiver}
