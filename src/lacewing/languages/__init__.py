"""Front ends: model text to checked models. They know nothing of samplers."""
