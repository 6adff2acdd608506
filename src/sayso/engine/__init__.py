"""From tokens to scores, activations and gradients."""
