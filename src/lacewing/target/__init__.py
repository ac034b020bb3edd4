"""What a model in any language hands on: `Target` for the samplers, and terms for the analyses."""
