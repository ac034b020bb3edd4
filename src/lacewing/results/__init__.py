"""From draws to conclusions: tables, summaries, diagnosis and plots."""
