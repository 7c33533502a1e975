"""From stored trials to estimates with intervals."""
