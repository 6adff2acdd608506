"""The refusal judge: replies in, labels out."""
