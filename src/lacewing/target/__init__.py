"""What a model in any language hands on: `Target` for the samplers, and `Joint` for the analyses."""
